//! A real file, cut at every byte and with every byte changed.

// A test does not run inside a job.
#![allow(clippy::disallowed_methods)]

use std::io::Cursor;

use perfmpi_format::frame::Kind;
use perfmpi_format::reader::{Item, Reader};

/// The extent of each frame that decodes.
fn intact_frames(file: &[u8]) -> Vec<(usize, usize)> {
    let mut reader = Reader::new(Cursor::new(file), file.len() as u64).unwrap();
    let mut intact = Vec::new();
    while let Some(item) = reader.next_item().unwrap() {
        let Item::Frame(frame) = item else { continue };
        let is_detail = frame.header.kind() == Some(Kind::Detail);
        if if is_detail { reader.detail(&frame).unwrap().is_ok() } else { reader.records(&frame).unwrap().is_ok() } {
            intact.push((frame.offset as usize, (frame.offset + frame.header.frame_len()) as usize));
        }
    }
    intact
}

#[test]
fn any_cut_or_changed_byte_loses_its_frame_and_no_more() {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/samples/recording-v1")).unwrap();
    let mut file = std::fs::read(folder.map(|entry| entry.unwrap().path()).min().unwrap()).unwrap();
    let whole = intact_frames(&file);
    assert_eq!(whole.iter().map(|(start, end)| end - start).sum::<usize>(), file.len());
    for at in 0..file.len() {
        let (before, after) = whole.split_at(whole.partition_point(|&(_, end)| end <= at));
        assert_eq!(intact_frames(&file[..at]), before, "cut at {at}");
        let flip = 1 << (at % 8);
        file[at] ^= flip;
        assert_eq!(intact_frames(&file), [before, &after[1..]].concat(), "changed at {at}");
        file[at] ^= flip;
    }
}
