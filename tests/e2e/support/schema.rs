//! The JSON Schema of a command's summary.

use boon::{Compiler, SchemaIndex, Schemas};
use serde_json::Value;

pub struct Schema(Schemas, SchemaIndex);

impl Schema {
    /// The one that the program prints.
    pub fn of(command: &str) -> Self {
        let (mut schemas, mut compiler) = (Schemas::new(), Compiler::new());
        let schema = printed(command);
        compiler.add_resource("urn:schema", schema).unwrap();
        let index = compiler.compile("urn:schema", &mut schemas).unwrap();
        Self(schemas, index)
    }

    /// Also checks that `docs/schema` holds the same one.
    #[track_caller]
    pub fn published(command: &str) -> Self {
        let name = format!("docs/schema/{command}.json");
        let file = std::fs::read(format!("{}/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        assert!(
            printed(command) == serde_json::from_slice::<Value>(&file).unwrap(),
            "update it with: cargo run -- schema {command} > {name}"
        );
        Self::of(command)
    }

    #[track_caller]
    pub fn assert_fits(&self, summary: &Value) {
        if let Err(error) = self.0.validate(summary, self.1) {
            panic!("{error:#}");
        }
    }

    pub fn rejects(&self, summary: &Value) -> bool {
        self.0.validate(summary, self.1).is_err()
    }
}

fn printed(command: &str) -> Value {
    super::run(&["schema", command]).json()
}
