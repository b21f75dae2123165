//! Name constraints for a host that a certificate gives as its common name (RFC 5280, section 4.2.1.10).
//!
//! webpki checks only the alternative names against them, since it never takes a common name for a host.

use x509_parser::prelude::{GeneralName, GeneralSubtree, parse_x509_certificate};

/// Whether the authority with this certificate may vouch for `host`. Constraints that cannot be read allow nothing.
pub fn allows(authority: &[u8], host: &str) -> bool {
    let Ok((_, authority)) = parse_x509_certificate(authority) else { return false };
    let constraints = match authority.name_constraints() {
        Ok(Some(extension)) => extension.value,
        Ok(None) => return true,
        Err(_) => return false,
    };
    let Some(permitted) = domains(constraints.permitted_subtrees.as_deref()) else { return false };
    let Some(excluded) = domains(constraints.excluded_subtrees.as_deref()) else { return false };
    let holds_host = |domain: &&str| is_within(host, domain);
    (permitted.is_empty() || permitted.iter().any(holds_host)) && !excluded.iter().any(holds_host)
}

/// The DNS names among `subtrees`, or `None` if one of those is malformed.
fn domains<'a>(subtrees: Option<&[GeneralSubtree<'a>]>) -> Option<Vec<&'a str>> {
    let mut domains = Vec::new();
    for subtree in subtrees.unwrap_or_default() {
        match subtree.base {
            GeneralName::DNSName(domain) => domains.push(domain),
            GeneralName::Invalid(..) => return None,
            _ => {}
        }
    }
    Some(domains)
}

/// A domain holds itself and all names below it. With a dot in front it holds only those below, and if empty, all.
fn is_within(host: &str, domain: &str) -> bool {
    let host = host.trim_end_matches('.').to_ascii_lowercase();
    let domain = domain.trim_end_matches('.').to_ascii_lowercase();
    let Some(front) = host.strip_suffix(&domain) else { return false };
    domain.is_empty() || domain.starts_with('.') || front.is_empty() || front.ends_with('.')
}

#[cfg(test)]
mod tests {
    use super::is_within;

    #[test]
    fn a_domain_holds_whole_labels() {
        for (host, domain, expected) in [
            ("kafka.example", "Kafka.Example", true),
            ("b1.kafka.example.", "kafka.example", true),
            ("b1.kafka.example", ".kafka.example", true),
            ("kafka.example", "", true),
            ("kafka.example", ".kafka.example", false),
            ("notkafka.example", "kafka.example", false),
            ("kafka.example.other", "kafka.example", false),
        ] {
            assert_eq!(is_within(host, domain), expected, "{host} {domain}");
        }
    }
}
