//! The range of a counter's values, kept exactly in the counter's own type.

use std::cmp::Ordering;
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub enum Number {
    Signed(i64),
    Unsigned(u64),
    Float(f32),
    Double(f64),
}

impl Number {
    /// The nearest `f64`.
    pub fn approximate(self) -> f64 {
        match self {
            Self::Signed(value) => value as f64,
            Self::Unsigned(value) => value as f64,
            Self::Float(value) => value.into(),
            Self::Double(value) => value,
        }
    }

    fn compare(self, other: Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Signed(a), Self::Signed(b)) => Some(a.cmp(&b)),
            (Self::Unsigned(a), Self::Unsigned(b)) => Some(a.cmp(&b)),
            _ => self.approximate().partial_cmp(&other.approximate()),
        }
    }

    /// The lesser; NaN only if both are.
    pub fn min(self, other: Self) -> Self {
        self.unless(other, Ordering::Greater)
    }

    /// The greater; NaN only if both are.
    pub fn max(self, other: Self) -> Self {
        self.unless(other, Ordering::Less)
    }

    fn unless(self, other: Self, beaten: Ordering) -> Self {
        if self.approximate().is_nan() || self.compare(other) == Some(beaten) {
            other
        } else {
            self
        }
    }
}

/// JSON has no numbers for NaN and the infinities, so those are the strings that JavaScript and
/// Python both parse.
impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match (*self, self.approximate()) {
            // Between workers and in the cache it keeps its type.
            _ if !serializer.is_human_readable() => Self::serialize(self, serializer),
            (Self::Signed(value), _) => serializer.serialize_i64(value),
            (Self::Unsigned(value), _) => serializer.serialize_u64(value),
            (_, f64::INFINITY) => serializer.serialize_str("Infinity"),
            (_, f64::NEG_INFINITY) => serializer.serialize_str("-Infinity"),
            (_, value) if value.is_nan() => serializer.serialize_str("NaN"),
            (_, value) => serializer.serialize_f64(value),
        }
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::deserialize(deserializer)
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Signed(value) => write!(f, "{value}"),
            Self::Unsigned(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Double(value) => write!(f, "{value:?}"),
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Series {
    pub samples: u64,
    pub min: Number,
    pub max: Number,
    pub last: Number,
    pub last_time: u64,
}

impl Series {
    pub fn of(time: u64, value: Number) -> Self {
        Self { samples: 1, min: value, max: value, last: value, last_time: time }
    }

    pub fn absorb(&mut self, other: Self) {
        self.samples = self.samples.saturating_add(other.samples);
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
        if other.last_time >= self.last_time {
            (self.last, self.last_time) = (other.last, other.last_time);
        }
    }
}

/// What a hardware or kernel counter has added.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Counted {
    pub amount: i64,
    pub readings: u64,
    pub estimated: bool,
}

impl Counted {
    pub fn of(amount: i64, estimated: bool) -> Self {
        Self { amount, readings: 1, estimated }
    }

    pub fn absorb(&mut self, other: Self) {
        self.amount = self.amount.saturating_add(other.amount);
        self.readings += other.readings;
        self.estimated |= other.estimated;
    }
}
