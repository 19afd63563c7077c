//! The lab's authorities and certificates: made when first needed, and kept in a folder if asked.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use tlscost_host::files::{self, Readers};
use tlscost_model::settings::{KeyType, TlsSettings};
use tlscost_tls::{Authority, Identity};

use super::SERVER_NAME;

pub struct Keyring {
    names: Vec<String>,
    folder: Option<PathBuf>,
    families: HashMap<KeyType, Family>,
}

/// An authority and the last identities that it made.
struct Family {
    authority: Authority,
    server: Option<Identity>,
    client: Option<Identity>,
}

impl Keyring {
    /// Certificates cover loopback and `more_names`. `folder` keeps them across restarts.
    pub fn new(more_names: Vec<String>, folder: Option<PathBuf>) -> Result<Self> {
        let mut names = [SERVER_NAME, "127.0.0.1", "::1"].map(String::from).to_vec();
        for name in more_names {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        if let Some(folder) = &folder {
            let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
            made.with_context(|| format!("cannot make the folder {}", folder.display()))?;
        }
        Ok(Self {
            names,
            folder,
            families: HashMap::new(),
        })
    }

    pub fn root_pem(&mut self, settings: &TlsSettings) -> Result<String> {
        self.ca_pem(settings.key_type.unwrap_or_default())
    }

    pub fn server_identity(&mut self, settings: &TlsSettings) -> Result<Identity> {
        self.server(settings.key_type.unwrap_or_default(), settings.chain_size)
    }

    pub fn client_identity(&mut self, settings: &TlsSettings) -> Result<Identity> {
        self.client(settings.key_type.unwrap_or_default())
    }

    pub fn ca_pem(&mut self, key_type: KeyType) -> Result<String> {
        self.family(key_type)?.authority.root().certificates_pem()
    }

    pub fn server(&mut self, key_type: KeyType, chain_size: Option<u64>) -> Result<Identity> {
        let names = self.names.clone();
        let Family {
            authority, server, ..
        } = self.family(key_type)?;
        if let Some(kept) = server
            && authority.still_serves(kept, &names, chain_size)?
        {
            return Ok(kept.clone());
        }
        let made = authority.certify_server(&names, chain_size, server.as_ref())?;
        *server = Some(made.clone());
        self.save("server", key_type, &made)?;
        Ok(made)
    }

    pub fn client(&mut self, key_type: KeyType) -> Result<Identity> {
        let Family {
            authority, client, ..
        } = self.family(key_type)?;
        if let Some(kept) = client
            && authority.stands_behind(kept)?
        {
            return Ok(kept.clone());
        }
        let made = authority.certify_client()?;
        *client = Some(made.clone());
        self.save("client", key_type, &made)?;
        Ok(made)
    }

    fn family(&mut self, key_type: KeyType) -> Result<&mut Family> {
        let paths = ["ca", "server", "client"].map(|role| self.path(role, key_type));
        let vacancy = match self.families.entry(key_type) {
            Entry::Occupied(found) => return Ok(found.into_mut()),
            Entry::Vacant(vacancy) => vacancy,
        };
        let [root, server, client] = paths.each_ref().map(|path| {
            let kept = path.as_ref().filter(|path| path.exists());
            kept.map(|path| Identity::load(path, None, Default::default()))
                .transpose()
        });
        let authority = match root? {
            Some(root) => Authority::restore(root, key_type),
            None => {
                let authority = Authority::generate(key_type)?;
                save(paths[0].as_ref(), authority.root())?;
                authority
            }
        };
        Ok(vacancy.insert(Family {
            authority,
            server: server?,
            client: client?,
        }))
    }

    fn save(&self, role: &str, key_type: KeyType, identity: &Identity) -> Result<()> {
        save(self.path(role, key_type).as_ref(), identity)
    }

    fn path(&self, role: &str, key_type: KeyType) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(format!("{role}-{key_type}.pem")))
    }
}

fn save(path: Option<&PathBuf>, identity: &Identity) -> Result<()> {
    path.map_or(Ok(()), |path| {
        files::replace(path, identity.to_pem()?.as_bytes(), Readers::Owner)
    })
}
