//! These types say why a workflow waits, is blocked, has ended or posts. Machines store them; `messages` words them.

mod block;
mod call;
mod ending;
mod notification;
mod wait;

pub use block::*;
pub use call::*;
pub use ending::*;
pub use notification::*;
pub use wait::*;
