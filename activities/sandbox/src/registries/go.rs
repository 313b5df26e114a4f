//! Go: its variables, and the file that `go env -w` keeps them in.

use std::collections::BTreeMap;

use super::{Kind, Reader};

const PASSED_ON: [&str; 8] =
    ["GOFLAGS", "GOINSECURE", "GONOPROXY", "GONOSUMDB", "GOPRIVATE", "GOPROXY", "GOSUMDB", "GOTOOLCHAIN"];

pub(super) fn read(reader: &mut Reader) {
    let usual =
        [reader.config_folder().join("go/env"), reader.home.join("Library/Application Support/go/env")];
    let mut settings = BTreeMap::new();
    for file in reader.variable("GOENV").map_or(usual.to_vec(), |named| vec![named.into()]) {
        reader.file(&file, |_, text| {
            let pairs = text.lines().filter_map(|line| line.trim().split_once('='));
            settings.extend(pairs.map(|(name, value)| (name.to_owned(), value.to_owned())));
            Some(())
        });
    }
    for name in PASSED_ON {
        let Some(value) = reader.variable(name).map(str::to_owned).or(settings.remove(name)) else {
            continue;
        };
        if ["GOPRIVATE", "GONOPROXY"].contains(&name) {
            // Go fetches these modules straight from their hosts.
            let places = value.split(',').map(|it| it.trim().trim_end_matches("/*"));
            for place in places.filter(|it| it.contains('.') && !it.contains('*')) {
                reader.add(&format!("https://{place}"), Kind::Plain, None);
            }
        }
        let value = reader.add(&value, Kind::Plain, None);
        reader.found.variables.insert(name.into(), value);
    }
}
