//! The two syntaxes in which text holds options: that of `@files`, and the simpler one of environment variables.
//!
//! Both work on bytes, as the program's arguments need not be UTF-8.

use std::iter::Peekable;
use std::mem;

/// Splits an `@file`. `#` starts a comment, a line's end closes a quote, and `\` escapes only inside quotes.
pub fn split_file(text: &[u8]) -> Vec<Vec<u8>> {
    let mut words = Vec::new();
    let mut bytes = text.iter().copied().peekable();
    let mut word = Vec::new();
    let mut in_word = false;
    // As in `java`, a comment swallows the unquoted text that touches it.
    let mut quoted_length = 0;
    while let Some(byte) = bytes.next() {
        match byte {
            _ if byte.is_ascii_whitespace() => {
                if mem::take(&mut in_word) {
                    words.push(mem::take(&mut word));
                    quoted_length = 0;
                }
            }
            b'#' => {
                word.truncate(quoted_length);
                in_word = false;
                while bytes.next_if(|&byte| !ends_line(byte)).is_some() {}
            }
            b'"' | b'\'' => {
                read_quoted(&mut bytes, byte, &mut word);
                (in_word, quoted_length) = (true, word.len());
            }
            _ => {
                word.push(byte);
                in_word = true;
            }
        }
    }
    if !word.is_empty() {
        words.push(word);
    }
    words
}

fn read_quoted(bytes: &mut Peekable<impl Iterator<Item = u8>>, quote: u8, word: &mut Vec<u8>) {
    while let Some(byte) = bytes.next_if(|&byte| !ends_line(byte)).filter(|&byte| byte != quote) {
        if byte != b'\\' {
            word.push(byte);
            continue;
        }
        match bytes.next() {
            Some(b'\n' | b'\r') => while bytes.next_if(u8::is_ascii_whitespace).is_some() {},
            Some(b'n') => word.push(b'\n'),
            Some(b'r') => word.push(b'\r'),
            Some(b't') => word.push(b'\t'),
            Some(b'f') => word.push(b'\x0c'),
            other => word.extend(other),
        }
    }
}

fn ends_line(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// Splits a variable such as `JAVA_TOOL_OPTIONS` at white space outside quotes. `None` if a quote is left open.
pub fn split_variable(text: &str) -> Option<Vec<String>> {
    let mut words = Vec::new();
    let (mut word, mut open_quote) = (None::<String>, None);
    for character in text.chars() {
        match (open_quote, character) {
            (Some(quote), _) if character == quote => open_quote = None,
            (None, '"' | '\'') => {
                open_quote = Some(character);
                word.get_or_insert_default();
            }
            (None, _) if character.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    open_quote.is_none().then_some(words)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::{any, proptest};
    use proptest::{collection::vec, prop_assert_eq, test_runner::Config, test_runner::RngSeed};

    use super::{split_file, split_variable};

    #[test]
    fn files_split_as_java_splits_them() {
        for (text, expected) in [
            ("# all\n-cp \"my classes\"  # rest\r\nMain", &["-cp", "my classes", "Main"][..]),
            (r#"'say "hi"' -Dh="a#b" "t\tb\\" C:\temp"#, &["say \"hi\"", "-Dh=a#b", "t\tb\\", "C:\\temp"]),
            ("\"first \\\r\n    second\"", &["first second"]),
            ("\"un closed\nnext \"\" last", &["un closed", "next", "", "last"]),
            ("a#b\nc \"d\"e#f\ng", &["c", "dg"]),
            ("", &[]),
        ] {
            let expected: Vec<_> = expected.iter().map(|word| word.as_bytes()).collect();
            assert_eq!(split_file(text.as_bytes()), expected, "{text}");
        }
    }

    #[test]
    fn variables_know_quotes_but_no_escapes() {
        assert_eq!(split_variable(r#" -Da="x y"  'b"\' '' "#).unwrap(), ["-Da=x y", "b\"\\", ""]);
        assert_eq!(split_variable("'open"), None);
    }

    fn quoted(word: &[u8]) -> Vec<u8> {
        let escaped = word.iter().flat_map(|&byte| match byte {
            b'\n' => vec![b'\\', b'n'],
            b'\r' => vec![b'\\', b'r'],
            b'"' | b'\\' => vec![b'\\', byte],
            _ => vec![byte],
        });
        b"\"".iter().copied().chain(escaped).chain(*b"\"\n").collect()
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn any_words_survive_quoting(words in vec(vec(any::<u8>(), 0..40), 0..8)) {
            let text: Vec<u8> = words.iter().flat_map(|word| quoted(word)).collect();
            prop_assert_eq!(split_file(&text), words);
        }
    }
}
