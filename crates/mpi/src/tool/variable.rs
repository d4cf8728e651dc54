//! A variable of the tool interface, and its values as bytes and as text.

use std::fmt;

/// The type of a variable's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Signed(usize),
    Unsigned(usize),
    Double,
    Bool,
    Char,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Signed(i64),
    Unsigned(u64),
    Double(f64),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Text(String),
    Numbers(Vec<Number>),
}

#[derive(Clone, Debug)]
pub struct Enumeration {
    pub name: String,
    pub items: Vec<(i32, String)>,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub index: usize,
    pub name: String,
    pub description: String,
    pub element: Element,
    pub enumeration: Option<Enumeration>,
    /// The kind of object that it belongs to, or "none".
    pub binding: &'static str,
    /// The scope of a control variable, or the class of a performance variable.
    pub kind: &'static str,
    pub read_only: bool,
    pub continuous: bool,
}

pub(super) fn bytes_of(words: &[u64]) -> &[u8] {
    // SAFETY: words are plain bytes.
    unsafe { std::slice::from_raw_parts(words.as_ptr().cast(), size_of_val(words)) }
}

impl Element {
    pub fn name(self) -> &'static str {
        match self {
            Self::Signed(4) => "int32",
            Self::Signed(_) => "int64",
            Self::Unsigned(4) => "uint32",
            Self::Unsigned(_) => "uint64",
            Self::Double => "double",
            Self::Bool => "bool",
            Self::Char => "text",
            Self::Unknown => "unknown",
        }
    }

    pub(super) fn bytes(self) -> usize {
        match self {
            Self::Signed(bytes) | Self::Unsigned(bytes) => bytes,
            Self::Double | Self::Unknown => 8,
            Self::Bool | Self::Char => 1,
        }
    }

    pub(super) fn decode(self, buffer: &[u64], count: usize) -> impl Iterator<Item = Number> {
        bytes_of(buffer).chunks_exact(self.bytes()).take(count).map(move |bytes| {
            let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            match self {
                Self::Signed(4) => Number::Signed((bits as i32).into()),
                Self::Signed(_) => Number::Signed(bits as i64),
                Self::Double => Number::Double(f64::from_bits(bits)),
                _ => Number::Unsigned(bits),
            }
        })
    }
}

impl Number {
    /// The sum of two elements of one variable.
    pub fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Signed(a), Self::Signed(b)) => Self::Signed(a.saturating_add(b)),
            (Self::Unsigned(a), Self::Unsigned(b)) => Self::Unsigned(a.saturating_add(b)),
            (Self::Double(a), Self::Double(b)) => Self::Double(a + b),
            _ => self,
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Signed(number) => number.fmt(f),
            Self::Unsigned(number) => number.fmt(f),
            Self::Double(number) => number.fmt(f),
        }
    }
}

impl Variable {
    fn items(&self) -> &[(i32, String)] {
        self.enumeration.as_ref().map_or(&[], |enumeration| &enumeration.items)
    }

    /// The value as a user would type it, with an enumeration's names.
    pub fn show(&self, value: &Value) -> String {
        let show = |number: &Number| {
            let digits = number.to_string();
            let item = self.items().iter().find(|(value, _)| value.to_string() == digits);
            item.map_or(digits, |(_, name)| name.clone())
        };
        match value {
            Value::Text(text) => text.clone(),
            Value::Numbers(numbers) => numbers.iter().map(show).collect::<Vec<_>>().join(","),
        }
    }

    /// The bytes for a value that a user typed. The error says what would do.
    pub fn encode(&self, value: &str) -> Result<Vec<u8>, String> {
        if self.element == Element::Char {
            return Ok([value.as_bytes(), &[0]].concat());
        }
        let elements = value.split([',', ':']).map(|element| self.encode_element(element.trim()));
        elements.collect::<Option<Vec<_>>>().map(|parts| parts.concat()).ok_or_else(|| {
            let names: Vec<&str> = self.items().iter().map(|(_, name)| name.as_str()).collect();
            match names[..] {
                [] => format!("'{value}' is not of its type, {}", self.element.name()),
                _ => format!("'{value}' is none of {}", names.join(", ")),
            }
        })
    }

    fn encode_element(&self, text: &str) -> Option<Vec<u8>> {
        if self.element == Element::Double {
            return Some(text.parse::<f64>().ok()?.to_le_bytes().into());
        }
        let item = self.items().iter().find(|(_, name)| name.eq_ignore_ascii_case(text));
        let number: i128 = match (item, text.to_ascii_lowercase().as_str()) {
            (Some((value, _)), _) => (*value).into(),
            (_, "true" | "yes" | "on") => 1,
            (_, "false" | "no" | "off") => 0,
            (_, digits) => digits.parse().ok()?,
        };
        let bits = 8 * self.element.bytes();
        let range = match self.element {
            Element::Signed(_) => -(1 << (bits - 1))..1 << (bits - 1),
            Element::Unsigned(_) => 0..1 << bits,
            _ => 0..2,
        };
        range.contains(&number).then(|| number.to_le_bytes()[..bits / 8].into())
    }
}
