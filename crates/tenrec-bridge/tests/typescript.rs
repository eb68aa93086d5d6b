//! Checks that the generated TypeScript matches the tables of calls, or rewrites it if `UPDATE_TYPESCRIPT` is set.

use std::{env, fs, path::Path};

#[test]
fn generated_typescript_is_current() {
    for (file, expected) in tenrec_bridge::generate_typescript() {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(file);
        if env::var_os("UPDATE_TYPESCRIPT").is_some() {
            fs::write(&path, &expected).unwrap();
        }
        let actual = fs::read_to_string(&path).unwrap();
        assert!(actual.lines().eq(expected.lines()), "{file} is stale: run this test with UPDATE_TYPESCRIPT=1");
    }
}
