//! Which lines of a comment are its writer's own, and which of those speak to rig.

/// A line that begins by addressing rig, in lower case and without that address.
pub(super) struct Addressed {
    pub words: Vec<String>,
    pub is_a_mention: bool,
}

/// The lines that are neither blank nor quoted. In the chat, `>>>` quotes all that follows it.
pub(super) fn own(comment: &str) -> Vec<&str> {
    let lines = comment.trim_start_matches('\u{feff}').lines().map(str::trim);
    lines
        .take_while(|line| !line.starts_with(">>>"))
        .filter(|line| !line.is_empty() && !line.starts_with('>'))
        .collect()
}

/// GitHub shows a line that directly follows a quotation as part of it, so the writer may have pasted both.
pub(super) fn continues_a_quotation(comment: &str) -> bool {
    let above = comment.lines().map(str::trim).take_while(|line| line.is_empty() || line.starts_with('>'));
    above.last().is_some_and(|line| !line.is_empty())
}

/// Leaves out what is inside fenced code blocks.
pub(super) fn outside_code(mut lines: Vec<&str>) -> Vec<&str> {
    let mut is_inside = false;
    lines.retain(|line| {
        let was_inside = is_inside;
        is_inside ^= line.starts_with("```") || line.starts_with("~~~");
        !was_inside
    });
    lines
}

/// rig prints commands in backticks, so people paste them so. With more text beside it, that is talk about a command.
pub(super) fn addressed(line: &str, is_alone: bool, bot: Option<&str>) -> Option<Addressed> {
    let pasted = line.strip_prefix('`').and_then(|it| it.trim_end_matches(['.', '!']).strip_suffix('`'));
    let line = pasted.filter(|it| is_alone && !it.contains('`')).unwrap_or(line).to_lowercase();
    let mut words = line.split_whitespace().peekable();
    let mut take = |is_it: &dyn Fn(&str) -> bool| {
        words.next_if(|word| is_it(word.trim_end_matches([':', ',']))).is_some()
    };
    let has_a_mention =
        take(&|word| bot.is_some_and(|bot| is_a_mention(word.trim_end_matches("[bot]"), bot)));
    let has_the_slash = take(&|word| word == "/rig");
    (has_a_mention || has_the_slash)
        .then(|| Addressed { words: words.map(String::from).collect(), is_a_mention: !has_the_slash })
}

pub(super) fn mentions(line: &str, bot: &str) -> bool {
    line.split(|c: char| !(c.is_alphanumeric() || "@-/".contains(c))).any(|word| is_a_mention(word, bot))
}

fn is_a_mention(word: &str, bot: &str) -> bool {
    word.strip_prefix('@').is_some_and(|name| name.eq_ignore_ascii_case(bot))
}
