//! Why a workflow waits, is blocked, has ended or speaks. The machines store these, and `messages` puts them into words.

mod block;
mod ending;
mod notification;
mod wait;

pub use block::*;
pub use ending::*;
pub use notification::*;
pub use wait::*;
