//! Names that a symbol table has in another form than the one that programmers know.

/// glibc's debug symbols have its internal aliases, such as `__GI___libc_free`.
pub(super) fn without_alias(name: &str) -> &str {
    let inner = name.strip_prefix("__GI_").map(|name| {
        name.strip_prefix("__libc_").or_else(|| name.strip_prefix("__")).unwrap_or(name)
    });
    inner.or_else(|| name.strip_prefix("___")).unwrap_or(name)
}

/// Cython writes the length before each scope of a function, and a number before a wrapper's name.
pub(super) fn from_cython(name: &str) -> Option<String> {
    let is_digit = |letter: char| letter.is_ascii_digit();
    // A fused function has the numbers of its types in front.
    let (kind, mut rest) = name.strip_prefix("__pyx_")?.rsplit("__pyx_").next()?.split_once('_')?;
    ["f", "pf", "pw"].contains(&kind).then_some(())?;
    let mut parts = Vec::new();
    loop {
        let after = rest.trim_start_matches(is_digit);
        let length = rest[..rest.len() - after.len()].parse().ok();
        let scope = length.and_then(|length| after.split_at_checked(length));
        match scope.and_then(|(scope, rest)| Some((scope, rest.strip_prefix('_')?))) {
            // The number of a method of Python's may fit an underscore of its name by chance.
            Some((scope, inner))
                if kind == "f" || parts.is_empty() || inner.starts_with(is_digit) =>
            {
                parts.push(scope);
                rest = inner;
            }
            _ if kind == "f" || after.len() < rest.len() => {
                return (!parts.is_empty()).then(|| format!("{}.{after}", parts.join(".")));
            }
            _ => return None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_those_of_the_source() {
        let aliases =
            ["__GI___libc_free", "__GI___exp", "__GI_sched_yield", "___dlopen", "_int_free"];
        assert_eq!(
            aliases.map(without_alias),
            ["free", "exp", "sched_yield", "dlopen", "_int_free"]
        );
        for (symbol, name) in [
            ("__pyx_f_4mesh_5_core_4Cell_total_area", Some("mesh._core.Cell.total_area")),
            ("__pyx_fuse_0__pyx_f_4mesh_split", Some("mesh.split")),
            ("__pyx_pw_4mesh_4Cell_3add_node", Some("mesh.Cell.add_node")),
            ("__pyx_tp_new_4mesh_Cell", None),
            ("solve", None),
        ] {
            assert_eq!(from_cython(symbol).as_deref(), name);
        }
    }
}
