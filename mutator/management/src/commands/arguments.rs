//! The arguments of a diagnostic command: `-name`, `name=value`, or a value for the next positional parameter.

pub struct Parameter {
    /// One that ends in `*` stands for all names that start so.
    pub name: &'static str,
    pub kind: Kind,
    pub description: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Switch,
    Text,
    Required,
    Optional,
}

impl Parameter {
    pub fn is_positional(&self) -> bool {
        matches!(self.kind, Kind::Required | Kind::Optional)
    }

    fn is_named(&self, name: &str) -> bool {
        self.name.strip_suffix('*').map_or(name == self.name, |prefix| name.starts_with(prefix))
    }
}

/// Names and values, in the order given.
#[derive(Debug, PartialEq, Eq)]
pub struct Arguments(pub Vec<(String, String)>);

/// Splits at white space outside quotes.
pub fn split(line: &str) -> Result<Vec<String>, String> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    for character in line.chars() {
        match quote {
            Some(open) if character == open => quote = None,
            None if matches!(character, '"' | '\'') => quote = Some(character),
            None if character.is_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    if quote.is_some() { Err("Format error in diagnostic command arguments".into()) } else { Ok(words) }
}

impl Arguments {
    pub fn parse(parameters: &[Parameter], words: &[String]) -> Result<Arguments, String> {
        let mut arguments = Arguments(Vec::new());
        for word in words {
            let (name, value) = word.split_once('=').map_or((&word[..], None), |(name, value)| (name, Some(value)));
            let named = parameters.iter().find(|it| it.is_named(name) && (value.is_some() || !it.is_positional()));
            let is_free = |it: &&Parameter| it.is_positional() && arguments.get(it.name).is_none();
            let (name, value) = match (named.map(|it| it.kind), value) {
                (Some(Kind::Switch), None | Some("true" | "false")) => (name, value.unwrap_or("true")),
                (Some(Kind::Switch), _) => return Err(format!("The value of '{name}' must be true or false.")),
                (Some(_), Some(value)) => (name, value),
                (Some(_), None) => return Err(format!("The option '{name}' needs a value.")),
                (None, _) => match parameters.iter().find(is_free).filter(|_| !word.starts_with('-')) {
                    Some(parameter) => (parameter.name, &word[..]),
                    None => return Err(format!("Unknown argument '{word}' in diagnostic command.")),
                },
            };
            arguments.0.push((name.into(), value.into()));
        }
        match parameters.iter().find(|it| it.kind == Kind::Required && arguments.get(it.name).is_none()) {
            Some(missing) => Err(format!("The argument '{}' is mandatory.", missing.name)),
            None => Ok(arguments),
        }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().rev().find(|given| given.0 == name).map(|given| &given.1[..])
    }

    /// Empty if it is absent.
    pub fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default()
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.get(name) == Some("true")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<String, String> {
        let parameters = [("-all", Kind::Switch), ("-gz", Kind::Text), ("file", Kind::Required)]
            .map(|(name, kind)| Parameter { name, kind, description: "" });
        let arguments = Arguments::parse(&parameters, &split(line)?)?;
        Ok(format!("{} {} {}", arguments.is_on("-all"), arguments.text("-gz"), arguments.text("file")))
    }

    #[test]
    fn options_and_positions_mix() {
        assert_eq!(parse(" 'é b=c'  -all -gz=3").unwrap(), "true 3 é b=c");
        assert_eq!(parse("-all=false file=\"it's\"").unwrap(), "false  it's");
        assert_eq!(parse("file").unwrap(), "false  file");
    }

    #[test]
    fn a_mistake_is_named() {
        for (line, part) in [
            ("-all", "'file' is mandatory"),
            ("a b", "Unknown argument 'b'"),
            ("-al", "Unknown argument '-al'"),
            ("a -gz", "'-gz' needs a value"),
            ("a -all=1", "true or false"),
            ("'a", "Format error"),
        ] {
            assert!(parse(line).unwrap_err().contains(part), "{line}");
        }
    }
}
