//! Values that stand somewhere else, where a Java program or a deployment tool would find them and kreplay does not.

/// The way out for a value that [`is_placeholder`].
pub const FILL_IN: &str = "put the value itself in a copy of the file, or give it with -X";

/// How shells, Spring, templates and vendors' samples open and close a value that is to be replaced.
const MARKS: [(&str, &str); 9] = [
    ("$(", ")"),
    ("{{", "}}"),
    ("#{", "}"),
    ("<", ">"),
    ("%", "%"),
    ("@", "@"),
    ("ENC(", ")"),
    ("{cipher}", ""),
    ("__", "__"),
];

/// Whether `text` looks as if something should have replaced it. A real password can look so too, and Kafka's clients
/// send it as it is, so this only explains a refusal.
pub fn is_placeholder(text: &str) -> bool {
    let is_variable_name =
        |name: &str| !name.is_empty() && name.chars().all(|letter| matches!(letter, 'A'..='Z' | '0'..='9' | '_'));
    let is_marked = |(open, close): &(&str, &str)| text.strip_prefix(open).is_some_and(|rest| rest.ends_with(close));
    has_reference(text) || text.strip_prefix('$').is_some_and(is_variable_name) || MARKS.iter().any(is_marked)
}

/// Whether `text` holds a `${...}`.
pub fn has_reference(text: &str) -> bool {
    text.split_once("${").is_some_and(|(_, rest)| rest.contains('}'))
}

/// The hint for a refusal, if `text`, which is `what`, is a placeholder.
pub fn placeholder_hint(what: &str, text: &str) -> Option<String> {
    is_placeholder(text).then(|| format!("{what} looks like a placeholder, which is not filled in: {FILL_IN}"))
}

/// The environment variable that gives Kafka's own tools this Java system property.
pub fn java_variable_with(property: &str) -> Option<&'static str> {
    let option = format!("-D{property}=");
    let variables = ["KAFKA_OPTS", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS", "JAVA_OPTS"];
    variables
        .into_iter()
        .find(|name| std::env::var_os(name).is_some_and(|text| text.to_string_lossy().contains(&option)))
}

#[cfg(test)]
mod tests {
    use super::is_placeholder;

    #[test]
    fn knows_the_usual_placeholders() {
        for text in ["${A}", "a-${env:B}", "$OPS_1", "$(cat a)", "{{ API_SECRET }}", "<password>", "%A%", "ENC(x)"] {
            assert!(is_placeholder(text), "{text}");
        }
        for text in ["hunter2", "$", "$ecret", "a${b", "%", "@home", ""] {
            assert!(!is_placeholder(text), "{text}");
        }
    }
}
