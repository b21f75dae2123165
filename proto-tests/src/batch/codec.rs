//! Compression as other clients do it, with the C libraries for lz4 and zstd.

use std::io::{self, Read, Write};

const XERIAL_MAGIC: &[u8] = b"\x82SNAPPY\0";
const XERIAL_CHUNK_BYTES: usize = 32 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    None,
    Gzip,
    /// One raw block, as librdkafka writes it.
    SnappyRaw,
    /// Framed chunks, as the Java client writes them.
    SnappyXerial,
    /// Framed chunks with little-endian version words, as Redpanda wrote them until 2025.
    SnappyXerialLittleEndian,
    Lz4,
    Zstd,
}

impl Codec {
    pub const ALL: [Self; 7] = [
        Self::None,
        Self::Gzip,
        Self::SnappyRaw,
        Self::SnappyXerial,
        Self::SnappyXerialLittleEndian,
        Self::Lz4,
        Self::Zstd,
    ];

    /// The low three bits of a batch's attributes.
    pub fn id(self) -> i16 {
        match self {
            Self::None => 0,
            Self::Gzip => 1,
            Self::SnappyRaw | Self::SnappyXerial | Self::SnappyXerialLittleEndian => 2,
            Self::Lz4 => 3,
            Self::Zstd => 4,
        }
    }

    pub(super) fn detect(id: i16, payload: &[u8]) -> io::Result<Self> {
        Ok(match (id, payload.strip_prefix(XERIAL_MAGIC)) {
            (0, _) => Self::None,
            (1, _) => Self::Gzip,
            (2, None) => Self::SnappyRaw,
            (2, Some([1, ..])) => Self::SnappyXerialLittleEndian,
            (2, Some(_)) => Self::SnappyXerial,
            (3, _) => Self::Lz4,
            (4, _) => Self::Zstd,
            _ => return Err(io::Error::other(format!("unknown codec {id}"))),
        })
    }

    pub fn compress(self, plain: &[u8]) -> Vec<u8> {
        self.try_compress(plain).expect("compressing into memory")
    }

    fn try_compress(self, plain: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            Self::None => Ok(plain.to_vec()),
            Self::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
                encoder.write_all(plain)?;
                encoder.finish()
            }
            Self::SnappyRaw => Ok(snap::raw::Encoder::new().compress_vec(plain)?),
            Self::SnappyXerial => compress_xerial(plain, 1u32.to_be_bytes()),
            Self::SnappyXerialLittleEndian => compress_xerial(plain, 1u32.to_le_bytes()),
            Self::Lz4 => {
                let mut encoder =
                    lz4::EncoderBuilder::new().block_mode(lz4::BlockMode::Independent).build(Vec::new())?;
                encoder.write_all(plain)?;
                let (frame, outcome) = encoder.finish();
                outcome.map(|()| frame)
            }
            Self::Zstd => zstd::stream::encode_all(plain, 1),
        }
    }

    pub fn decompress(self, payload: &[u8]) -> io::Result<Vec<u8>> {
        let mut plain = Vec::new();
        match self {
            Self::None => plain.extend_from_slice(payload),
            Self::Gzip => drop(flate2::read::GzDecoder::new(payload).read_to_end(&mut plain)?),
            Self::SnappyRaw => plain = snap::raw::Decoder::new().decompress_vec(payload)?,
            Self::SnappyXerial | Self::SnappyXerialLittleEndian => {
                let mut rest = payload.get(16..).ok_or(io::ErrorKind::UnexpectedEof)?;
                while !rest.is_empty() {
                    let (length, tail) = rest.split_first_chunk().ok_or(io::ErrorKind::UnexpectedEof)?;
                    let length = u32::from_be_bytes(*length) as usize;
                    let (chunk, tail) = tail.split_at_checked(length).ok_or(io::ErrorKind::UnexpectedEof)?;
                    plain.extend(snap::raw::Decoder::new().decompress_vec(chunk)?);
                    rest = tail;
                }
            }
            Self::Lz4 => {
                // The C library reads linked blocks, which Kafka refuses.
                if payload.get(4).is_none_or(|flags| flags & 0x20 == 0) {
                    return Err(io::Error::other("lz4 blocks are not independent"));
                }
                let mut decoder = lz4::Decoder::new(payload)?;
                decoder.read_to_end(&mut plain)?;
                decoder.finish().1?;
            }
            Self::Zstd => plain = zstd::stream::decode_all(payload)?,
        }
        Ok(plain)
    }
}

fn compress_xerial(plain: &[u8], version: [u8; 4]) -> io::Result<Vec<u8>> {
    let mut framed = [XERIAL_MAGIC, &version, &version].concat();
    for chunk in plain.chunks(XERIAL_CHUNK_BYTES) {
        let block = snap::raw::Encoder::new().compress_vec(chunk)?;
        framed.extend((block.len() as u32).to_be_bytes());
        framed.extend(block);
    }
    Ok(framed)
}
