//! Streams a trace's JSON, so that only one event is in memory at a time.

use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result};
use flate2::read::MultiGzDecoder;
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::event::Event;

/// A trace has one of these within its first bytes. The last is that of a build without Kineto.
const SIGNS: [&str; 4] = ["\"traceEvents\"", "\"deviceProperties\"", "\"distributedInfo\"", "\"CPU functions\""];
const HEAD_BYTES: u64 = 64 << 10;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// All but the events. Some versions write parts of it after them.
#[derive(Default)]
pub struct Header {
    pub distributed: Distributed,
    pub devices: Vec<Device>,
    pub host: Option<String>,
    /// What its times count from. Without it, they count from 1970.
    pub base_unix_ns: Option<i64>,
    /// Why the rest of the file could not be read.
    pub damage: Option<String>,
}

#[derive(Default, Deserialize)]
pub struct Distributed {
    pub rank: Option<i64>,
    pub world_size: Option<i64>,
}

#[derive(Deserialize)]
pub struct Device {
    pub id: Option<u32>,
    pub name: Option<String>,
}

fn open(path: &Path) -> io::Result<BufReader<Box<dyn Read>>> {
    let file = File::open(path)?;
    let is_packed = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"));
    let bytes: Box<dyn Read> = if is_packed { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    let mut text = BufReader::new(bytes);
    if text.fill_buf()?.starts_with(BYTE_ORDER_MARK) {
        text.consume(BYTE_ORDER_MARK.len());
    }
    Ok(text)
}

/// Tells a trace from the other JSON files that lie beside it.
pub fn is_trace(path: &Path) -> bool {
    let mut head = Vec::new();
    // A file that is cut short is told by what there is of it.
    let _ = open(path).and_then(|text| text.take(HEAD_BYTES).read_to_end(&mut head));
    let head = String::from_utf8_lossy(&head);
    SIGNS.iter().any(|sign| head.contains(sign))
}

/// Visits each event up to the file's end, or up to where it is damaged.
pub fn read(path: &Path, visit: &mut dyn FnMut(Event) -> Result<()>) -> Result<Header> {
    let text = open(path).with_context(|| format!("cannot read {path:?}"))?;
    let mut header = Header::default();
    let mut events = Events { visit, failure: None };
    let document = Document { header: &mut header, events: &mut events };
    let parsed = serde_json::Deserializer::from_reader(text).deserialize_any(document);
    header.damage = parsed.err().map(|error| error.to_string());
    events.failure.map_or(Ok(header), Err)
}

struct Document<'a, 'b> {
    header: &'a mut Header,
    events: &'a mut Events<'b>,
}

impl<'de> Visitor<'de> for Document<'_, '_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object with traceEvents")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, _: A) -> Result<(), A::Error> {
        Err(A::Error::custom(
            "it has no rank and no time of day, since its PyTorch was built without Kineto; a bare list begins",
        ))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "traceEvents" => map.next_value_seed(&mut *self.events)?,
                "distributedInfo" => self.header.distributed = map.next_value()?,
                "deviceProperties" => self.header.devices = map.next_value()?,
                "host_name" => self.header.host = map.next_value()?,
                "baseTimeNanoseconds" => self.header.base_unix_ns = map.next_value()?,
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }
}

struct Events<'a> {
    visit: &'a mut dyn FnMut(Event) -> Result<()>,
    /// Of `visit`, which is no fault of the file.
    failure: Option<anyhow::Error>,
}

impl<'de> DeserializeSeed<'de> for &mut Events<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for &mut Events<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list of events")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while let Some(event) = list.next_element()? {
            if let Err(failure) = (self.visit)(event) {
                self.failure = Some(failure);
                return Err(A::Error::custom("stopped"));
            }
        }
        Ok(())
    }
}
