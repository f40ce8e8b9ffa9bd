//! Reads each input as a file, and again as the payload of a sound frame, since no fuzzer gets past a checksum.

#![no_main]

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Cursor;

use perfmpi_format::frame::{Header, Kind, MAX_PAYLOAD};
use perfmpi_format::reader::{Item, Reader};

/// Fails any allocation that is out of proportion to the fuzzer's small inputs.
struct Bounded;

#[global_allocator]
static ALLOCATOR: Bounded = Bounded;

// SAFETY: the system's allocator does the work, and null is a valid answer.
unsafe impl GlobalAlloc for Bounded {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        if layout.size() > MAX_PAYLOAD { std::ptr::null_mut() } else { unsafe { System.alloc(layout) } }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn read(file: &[u8]) -> usize {
    let (mut reader, mut frames) = (Reader::new(Cursor::new(file), file.len() as u64).unwrap(), 0);
    while let Some(item) = reader.next_item().unwrap() {
        if let Item::Frame(frame) = item {
            let _ = reader.records(&frame).unwrap();
            let detail = reader.detail(&frame).unwrap().unwrap_or_default();
            assert!(detail.iter().all(|(event, _)| event.start_ns <= event.end_ns));
            frames += 1;
        }
    }
    frames
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    read(input);
    let stored = zstd::bulk::compress(input, -5).unwrap();
    let header = Header::new(Kind::Detail, (0, 0), input.len(), &stored);
    assert_eq!(read(&[header.to_bytes(), stored].concat()), 1);
});
