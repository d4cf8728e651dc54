//! Rows whose JSON is shaped in ways that the cache's encoding, which has no names, cannot follow.

/// Declares a struct in which `#[json(...)]` is a serde attribute that holds for JSON alone.
macro_rules! shaped {
    ($(#[$meta:meta])* pub struct $name:ident {
        $($(#[doc = $doc:literal])* $(#[json($json:meta)])? $(#[serde($serde:meta)])?
          pub $field:ident: $type:ty,)*
    }) => {
        $(#[$meta])*
        #[derive(Deserialize)]
        pub struct $name {
            $($(#[doc = $doc])* $(#[serde($serde)])? pub $field: $type,)*
        }

        impl Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                #[derive(Serialize)]
                struct Json<'a> {
                    $($(#[serde($json)])? $field: &'a $type,)*
                }
                match serializer.is_human_readable() {
                    true => Json { $($field: &self.$field),* }.serialize(serializer),
                    false => ($(&self.$field),*).serialize(serializer),
                }
            }
        }
    };
}

pub(super) use shaped;
