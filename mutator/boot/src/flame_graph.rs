//! Draws stacks as a flame graph, in SVG without scripts. Callers lie above their callees.

use std::hash::{DefaultHasher, Hash, Hasher};

use craton_runtime::profiler::Stacks;

/// In pixels.
const WIDTH: f64 = 1200.0;
const ROW: usize = 18;
const LETTER: f64 = 7.3;
const PADDING: f64 = 3.0;
const NARROWEST: f64 = 0.3;

/// Control characters, which neither XML nor a line can hold, become escapes.
pub fn printable(name: &str) -> String {
    let is_odd = |letter: char| letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}');
    name.chars()
        .map(|letter| if is_odd(letter) { letter.escape_default().collect() } else { letter.to_string() })
        .collect()
}

fn as_xml(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

struct Picture {
    total: u64,
    rows: usize,
    text: String,
}

pub fn draw(stacks: &Stacks) -> String {
    let stacks: Vec<(&[String], u64)> = stacks.iter().map(|(names, &count)| (&names[..], count)).collect();
    let mut picture = Picture { total: stacks.iter().map(|stack| stack.1).sum(), rows: 1, text: String::new() };
    picture.add(&format!("all {} samples", picture.total), &stacks, 0, 0);
    let Picture { rows, text, .. } = picture;
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {WIDTH} {}\" width=\"100%\" \
         preserveAspectRatio=\"xMinYMin\" font-family=\"monospace\" font-size=\"12\">\n{text}</svg>\n",
        rows * ROW
    )
}

impl Picture {
    /// Draws the frame that the sorted stacks share, after `before` samples, and then its callees.
    fn add(&mut self, name: &str, stacks: &[(&[String], u64)], depth: usize, mut before: u64) {
        let count: u64 = stacks.iter().map(|stack| stack.1).sum();
        let share = |samples: u64| samples as f64 / self.total.max(1) as f64;
        let (x, y, width) = (WIDTH * share(before), depth * ROW, WIDTH * share(count));
        if width < NARROWEST {
            return;
        }
        let (title, percent) = (as_xml(name), 100.0 * share(count));
        // The end of a name says most.
        let room = ((width - 2.0 * PADDING) / LETTER) as usize;
        let skipped = name.chars().count().saturating_sub(room);
        let label: String = match skipped {
            0 => name.into(),
            _ if room < 4 => String::new(),
            _ => ['…'].into_iter().chain(name.chars().skip(skipped + 1)).collect(),
        };
        self.text += &format!(
            "<g><title>{title}: {count} samples, {percent:.1}%</title><rect x=\"{x:.1}\" y=\"{y}\" width=\"{width:.1}\" \
             height=\"{ROW}\" fill=\"{}\" stroke=\"white\"/><text x=\"{:.1}\" y=\"{}\">{}</text></g>\n",
            colour(name),
            x + PADDING,
            y + ROW - 5,
            as_xml(&label)
        );
        self.rows = self.rows.max(depth + 1);
        for callee in stacks.chunk_by(|a, b| a.0.get(depth) == b.0.get(depth)) {
            if let Some(name) = callee[0].0.get(depth) {
                self.add(name, callee, depth + 1, before);
            }
            before += callee.iter().map(|stack| stack.1).sum::<u64>();
        }
    }
}

/// Grey for what is no Java method, and otherwise a warm colour that the name decides.
fn colour(name: &str) -> String {
    if !name.contains('.') {
        return "#d0d0d0".into();
    }
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    format!("#f5{:02x}78", 150 + hasher.finish() % 80)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_are_as_wide_as_their_samples_and_names_stay_text() {
        let stack = |names: &[&str], count| (names.iter().map(|&name| name.into()).collect(), count);
        let picture = draw(&[stack(&["A.main"], 1), stack(&["A.main", "B.<script>&\n"], 3)].into());
        let callee =
            "<title>B.&lt;script&gt;&amp;\\n: 3 samples, 75.0%</title><rect x=\"300.0\" y=\"36\" width=\"900.0\"";
        assert!(picture.contains(callee) && !picture.contains("<script"), "{picture}");
    }
}
