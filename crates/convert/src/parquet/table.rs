//! One Parquet file, written a row at a time.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parquet::basic::{Compression, Encoding};
use parquet::column::writer::ColumnWriterImpl;
use parquet::data_type::{ByteArray, ByteArrayType, DataType, DoubleType, Int32Type, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use rustc_hash::FxHashMap;

use crate::{Error, Result};

const GROUP_ROWS: usize = 1 << 17;
const BATCH_ROWS: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Int32,
    Int64,
    Uint64,
    /// An `Int64` that seldom repeats.
    Nanoseconds,
    Double,
    Text,
}

/// A value of any type: an integer, a double's bits, or a number from `Table::text`.
pub type Cell = Option<u64>;

struct Column {
    kind: Type,
    values: Vec<u64>,
    /// For each row, 1 if it has a value.
    levels: Vec<i16>,
}

pub struct Table<const N: usize> {
    path: PathBuf,
    writer: SerializedFileWriter<File>,
    columns: [Column; N],
    texts: Vec<ByteArray>,
    text_numbers: FxHashMap<String, u64>,
}

impl<const N: usize> Table<N> {
    /// Starts a rank's part of a table. The rank is in the path, as Hive partitions have it.
    pub fn create(folder: &Path, name: &str, rank: u32, schema: [(&str, Type); N]) -> Result<Self> {
        let folder = folder.join(name).join(format!("rank={rank}"));
        let path = folder.join("data.parquet");
        let file = fs::create_dir_all(&folder).and_then(|()| File::create(&path));
        let writer = open(file.map_err(Error::writing(&path))?, name, &schema);
        Ok(Self {
            writer: writer.map_err(failed(&path))?,
            path,
            columns: schema.map(|(_, kind)| Column {
                kind,
                values: Vec::new(),
                levels: Vec::new(),
            }),
            texts: Vec::new(),
            text_numbers: FxHashMap::default(),
        })
    }

    pub fn text(&mut self, text: &str) -> Cell {
        self.text_numbers.get(text).copied().or_else(|| {
            self.text_numbers.insert(text.into(), self.texts.len() as u64);
            self.texts.push(text.into());
            Some(self.texts.len() as u64 - 1)
        })
    }

    /// Forgets its texts if they are many and no row needs them. True if it has, and their numbers are void.
    pub fn forget_texts(&mut self) -> bool {
        let is_due = self.columns[0].levels.is_empty() && self.texts.len() > BATCH_ROWS;
        if is_due {
            self.texts.clear();
            self.text_numbers.clear();
        }
        is_due
    }

    #[inline]
    pub fn push(&mut self, row: [Cell; N]) -> Result<()> {
        for (column, cell) in self.columns.iter_mut().zip(row) {
            column.values.extend(cell);
            column.levels.push(cell.is_some().into());
        }
        if self.columns[0].levels.len() == GROUP_ROWS {
            self.write_group().map_err(failed(&self.path))?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        if !self.columns[0].levels.is_empty() {
            self.write_group().map_err(failed(&self.path))?;
        }
        self.writer.close().map(drop).map_err(failed(&self.path))
    }

    fn write_group(&mut self) -> parquet::errors::Result<()> {
        let mut group = self.writer.next_row_group()?;
        for column in &mut self.columns {
            let mut writer = group.next_column()?.expect("the schema has each column");
            match column.kind {
                Type::Int32 => column.write(writer.typed::<Int32Type>(), |value| value as i32),
                Type::Double => column.write(writer.typed::<DoubleType>(), f64::from_bits),
                Type::Text => column
                    .write(writer.typed::<ByteArrayType>(), |at| self.texts[at as usize].clone()),
                _ => column.write(writer.typed::<Int64Type>(), |value| value as i64),
            }?;
            writer.close()?;
        }
        group.close().map(drop)
    }
}

impl Column {
    fn write<T: DataType>(
        &mut self,
        writer: &mut ColumnWriterImpl<T>,
        convert: impl Fn(u64) -> T::T,
    ) -> parquet::errors::Result<()> {
        let (mut values, mut batch) = (self.values.drain(..).map(convert), Vec::new());
        for levels in self.levels.chunks(BATCH_ROWS) {
            batch.clear();
            batch.extend(values.by_ref().take(levels.iter().filter(|&&level| level > 0).count()));
            writer.write_batch(&batch, Some(levels), None)?;
        }
        self.levels.clear();
        Ok(())
    }
}

fn open(
    file: File,
    name: &str,
    schema: &[(&str, Type)],
) -> parquet::errors::Result<SerializedFileWriter<File>> {
    // Indexes by page would stay in memory until the file ends.
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true);
    let mut fields = String::new();
    for &(column, kind) in schema {
        let (stored, meaning) = match kind {
            Type::Int32 => ("INT32", ""),
            Type::Int64 | Type::Nanoseconds => ("INT64", ""),
            Type::Uint64 => ("INT64", "(INTEGER(64,false))"),
            Type::Double => ("DOUBLE", ""),
            Type::Text => ("BYTE_ARRAY", "(STRING)"),
        };
        fields += &format!("OPTIONAL {stored} {column} {meaning};");
        if kind == Type::Nanoseconds {
            properties = properties
                .set_column_dictionary_enabled(column.into(), false)
                .set_column_encoding(column.into(), Encoding::DELTA_BINARY_PACKED);
        }
    }
    let schema = parse_message_type(&format!("message {name} {{ {fields} }}"))?;
    SerializedFileWriter::new(file, Arc::new(schema), Arc::new(properties.build()))
}

fn failed(path: &Path) -> impl Fn(ParquetError) -> Error {
    move |error| match error {
        ParquetError::External(cause) => Error::writing(path)(io::Error::other(cause)),
        _ => Error::writing(path)(error.into()),
    }
}
