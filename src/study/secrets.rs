//! Which values of flags are secret, and what is left of them to show.

pub const HIDDEN: &str = "***";

/// A flag's value without its secrets. `flag` has no dashes.
pub fn redact(flag: &str, value: &str) -> String {
    match flag {
        "header" => match value.split_once(':') {
            Some((name, _)) => format!("{name}: {HIDDEN}"),
            None => HIDDEN.to_owned(),
        },
        "path" => redact_query(value),
        // The scheme may be left out, and the password may hold any character.
        "proxy" => {
            (value.rsplit_once('@')).map_or(value.to_owned(), |(_, at)| format!("{HIDDEN}@{at}"))
        }
        // The hosts of `scan` are URLs whose scheme may be left out.
        "hosts" if !value.contains("://") => redact_url(&format!("://{value}")).split_off(3),
        // A case holds only dimensions, and its name is shown in every output.
        "case" => value.to_owned(),
        _ if is_secret(flag) => HIDDEN.to_owned(),
        _ => redact_url(value),
    }
}

/// Whether the flag exists to carry a secret. A URL or a path only may.
fn is_secret(flag: &str) -> bool {
    matches!(
        flag,
        "header" | "pass" | "psk" | "step" | "cookies" | "user" | "proxy-user" | "referer" | "send"
    ) || is_body(flag)
        || ["token", "password", "secret"]
            .iter()
            .any(|word| flag.contains(word))
}

/// Whether the flag gives a part of a request's body.
pub fn is_body(flag: &str) -> bool {
    flag == "data" || flag.starts_with("data-")
}

fn redact_url(text: &str) -> String {
    let Some((scheme, rest)) = text.split_once("://") else {
        return text.to_owned();
    };
    // URL parsers pass over surplus slashes before the credentials.
    let rest = rest.trim_start_matches(['/', '\\']);
    let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    let place = match authority.rsplit_once('@') {
        Some((_, host)) => format!("{HIDDEN}@{host}"),
        None => authority.to_owned(),
    };
    format!("{scheme}://{place}{}", redact_query(path))
}

fn redact_query(path: &str) -> String {
    let path = path.split('#').next().unwrap_or_default();
    let Some((path, query)) = path.split_once('?') else {
        return path.to_owned();
    };
    let pairs = query.split('&').map(|pair| match pair.split_once('=') {
        Some((_, "{size}")) => pair.to_owned(),
        Some((key, _)) => format!("{key}={HIDDEN}"),
        None => HIDDEN.to_owned(),
    });
    format!("{path}?{}", pairs.collect::<Vec<_>>().join("&"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_secret_part_goes() {
        for (flag, value, shown) in [
            (
                "urls",
                "https://me:p@ss@host/a?k=v&n={size}&bare#f",
                "https://***@host/a?k=***&n={size}&***",
            ),
            ("urls", "https:///me:pass@host", "https://***@host"),
            ("urls", "tls://host:993", "tls://host:993"),
            ("hosts", "me:pass@host:8443", "***@host:8443"),
            ("hosts", "[::1]:8443", "[::1]:8443"),
            ("path", "/find?q=1", "/find?q=***"),
            ("header", "Authorization: Bearer a:b", "Authorization: ***"),
            ("data-binary", "a=b", "***"),
            ("size", "1KiB", "1KiB"),
        ] {
            assert_eq!(redact(flag, value), shown);
        }
    }
}
