//! gzip, by `flate2`.

use std::io::Read;

use flate2::bufread::MultiGzDecoder;
use flate2::{Compress, Compression, FlushCompress, Status};

use super::{OutputBuffer, Unreadable};

const STEP_BYTES: usize = 64 << 10;
const WINDOW_BITS: u8 = 15;

pub fn decompress(input: &[u8], out: &mut OutputBuffer) -> Result<usize, Unreadable> {
    let mut decoder = MultiGzDecoder::new(input);
    let mut length = 0;
    loop {
        match decoder.read(out.checked_room(length, STEP_BYTES)?) {
            Ok(0) => return Ok(length),
            Ok(read) => length += read,
            Err(_) => return Err(Unreadable::Corrupt("invalid gzip data")),
        }
    }
}

#[derive(Default)]
pub struct Encoder(Option<Compress>);

impl Encoder {
    pub fn compress<'a>(&mut self, input: &[u8], out: &'a mut OutputBuffer) -> &'a [u8] {
        let deflate = self.0.get_or_insert_with(|| Compress::new_gzip(Compression::default(), WINDOW_BITS));
        deflate.reset();
        loop {
            let rest = &input[deflate.total_in() as usize..];
            let room = out.room(deflate.total_out() as usize, STEP_BYTES);
            let status = deflate.compress(rest, room, FlushCompress::Finish).expect("deflate takes any input");
            if status == Status::StreamEnd {
                return &out.bytes[..deflate.total_out() as usize];
            }
        }
    }
}
