//! Every registered cipher suite, whether or not the TLS library has it.

pub use super::suite_names::ALL;

#[derive(Debug, PartialEq, Eq)]
pub struct Suite {
    pub id: u16,
    pub name: &'static str,
}

pub fn by_id(id: u16) -> Option<&'static Suite> {
    let index = ALL.binary_search_by_key(&id, |suite| suite.id).ok()?;
    Some(&ALL[index])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_suite_is_found_by_its_id() {
        assert!(ALL.iter().all(|suite| by_id(suite.id) == Some(suite)));
        assert_eq!(by_id(0x1301).unwrap().name, "TLS_AES_128_GCM_SHA256");
        assert_eq!(by_id(0x0a0a), None);
    }
}
