//! `.netrc`, which pip, uv, Go and git all read. It gives logins only to hosts that are registries already.

use std::collections::BTreeMap;

use super::{Reader, basic};

pub(super) fn read(reader: &mut Reader) {
    reader.file(&reader.path("NETRC", ".netrc"), |reader, text| {
        let mut words =
            text.lines().filter(|line| !line.trim_start().starts_with('#')).flat_map(str::split_whitespace);
        let (mut machines, mut host) = (BTreeMap::<&str, (&str, &str)>::new(), "");
        while let Some(word) = words.next() {
            match word {
                "machine" => host = words.next()?,
                "default" => host = "",
                "login" => machines.entry(host).or_default().0 = words.next()?.trim_matches('"'),
                "password" => machines.entry(host).or_default().1 = words.next()?.trim_matches('"'),
                _ => {}
            }
        }
        for registry in reader.found.all.iter_mut().filter(|it| it.credential.is_none()) {
            let login = machines.get(registry.url.authority()).or(machines.get(registry.url.host_str()?));
            registry.credential = login.and_then(|(user, password)| basic(user, password));
        }
        Some(())
    });
}
