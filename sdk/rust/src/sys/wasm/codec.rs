use std::ops::Range;

use super::{checked, failure, host, result, send};
use crate::batch::Aligned;
use crate::decoder::Next;
use crate::fs::File;
use crate::json::Json;
use crate::{Batch, Result};

pub struct Encoder {
    handle: usize,
    /// Kept open for as long as the host may write to it.
    _file: Option<File>,
}

impl Encoder {
    pub fn open(request: Json, file: Option<File>) -> Result<Self> {
        let request = request.with("fd", file.as_ref().map(|file| file.inner.fd()));
        Ok(Self { handle: send(&request, |ptr, len| unsafe { host::encoder_open(ptr, len) })?, _file: file })
    }

    pub fn write(&mut self, rows: &Batch, range: Range<usize>) -> Result<usize> {
        let batch = rows.as_bytes();
        checked(unsafe { host::encoder_write(self.handle, batch.as_ptr(), batch.len(), range.start, range.end) })
    }

    pub fn check(&mut self, rows: &Batch, range: Range<usize>) -> Result<Option<(usize, Json)>> {
        let batch = rows.as_bytes();
        let fit =
            checked(unsafe { host::encoder_check(self.handle, batch.as_ptr(), batch.len(), range.start, range.end) })?;
        (fit < range.len()).then(|| Ok((range.start + fit, result()?))).transpose()
    }

    pub fn finish(&mut self, request: &Json) -> Result<Json> {
        send(request, |ptr, len| unsafe { host::encoder_finish(self.handle, ptr, len) })?;
        result()
    }

    pub fn size(&self) -> Result<u64> {
        u64::try_from(unsafe { host::encoder_size(self.handle) }).map_err(|_| failure())
    }

    pub fn read(&mut self, bytes: &mut [u8]) -> Result<usize> {
        checked(unsafe { host::encoder_read(self.handle, bytes.as_mut_ptr(), bytes.len()) })
    }
}

impl Drop for Encoder {
    fn drop(&mut self) {
        unsafe { host::encoder_close(self.handle) };
    }
}

const WANTS: i32 = -2;

pub struct Decoder(usize);

impl Decoder {
    pub fn open(request: &Json) -> Result<Self> {
        send(request, |ptr, len| unsafe { host::decoder_open(ptr, len) }).map(Self)
    }

    pub fn next(&mut self) -> Result<Next> {
        match unsafe { host::decoder_next(self.0) } {
            0 => Ok(Next::End),
            WANTS => {
                let wanted = result()?;
                let number = |name: &str| wanted[name].number().unwrap_or(0);
                Ok(Next::Wanted { offset: number("offset"), length: number("length") })
            }
            returned => {
                let size = checked(returned)?;
                let mut buffer = Aligned::zeroed(size);
                unsafe { host::result(buffer.bytes_mut().as_mut_ptr(), size) };
                Ok(Next::Batch(buffer, size))
            }
        }
    }

    pub fn feed(&mut self, bytes: &[u8]) -> Result<()> {
        checked(unsafe { host::decoder_feed(self.0, bytes.as_ptr(), bytes.len()) }).map(drop)
    }
}

impl Drop for Decoder {
    fn drop(&mut self) {
        unsafe { host::decoder_close(self.0) };
    }
}
