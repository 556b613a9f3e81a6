use std::io::{Read, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use sinkhost::batch::Builder;
use sinkhost::bytework::{self, Codec};
use sinkhost::fs::File;
use sinkhost::json::Json;
use sinkhost::log::{self, Level};
use sinkhost::net::{Connect, Tls, Verify};
use sinkhost::{clock, random, Batch, Decoder, Encoder, Encoding, Parquet, ParquetColumn, Result, Sink, Value};

pub fn run(sink: &Sink, kept: &[Batch]) -> Result<Vec<u8>> {
    let mut saw = Vec::new();
    let text = |name| sink.property::<String>(name);
    match text("do")?.as_str() {
        "rebuild" => {
            let mut builder = Builder::new(&sink.schema)?;
            kept.iter().flat_map(Batch::rows).try_for_each(|row| builder.push_row(row))?;
            let rows = builder.finish()?;
            let mut encoder = Encoder::new(&sink.schema, &Encoding::json().op_field("op"))?;
            encoder.write(&rows)?;
            encoder.read_to_end(&mut saw)?;
            let unchanged = rows.rows().flat_map(|row| row.values()).filter(|value| *value == Value::Unchanged);
            write!(saw, "{} unchanged in bucket {}", unchanged.count(), kept[0].bucket())?;
        }
        "display" => {
            for value in kept[0].rows().flat_map(|row| row.values()) {
                match value {
                    Value::Date(v) => writeln!(saw, "{v}"),
                    Value::Time(v) => writeln!(saw, "{v}"),
                    Value::Timestamp(v) => writeln!(saw, "{v}"),
                    Value::Timestamptz(v) => writeln!(saw, "{v}"),
                    Value::Interval(v) => writeln!(saw, "{v}"),
                    Value::Int256(v) => writeln!(saw, "{v}"),
                    other => writeln!(saw, "{other:?}"),
                }?;
            }
        }
        "encode" => encode(&kept[0], &mut saw)?,
        "parquet" => parquet(sink, &kept[0], &mut saw)?,
        "files" => crate::files::exercise(&sink.property::<PathBuf>("path")?)?,
        "talk" => talk(sink, &mut saw)?,
        "hash" => {
            let (key, data) = (text("key")?.into_bytes(), text("data")?.into_bytes());
            saw.extend(bytework::crc32c(&data)?.to_be_bytes());
            saw.extend(bytework::sha256(&data)?);
            saw.extend(bytework::hmac_sha256(&key, &data)?);
        }
        "compress" => {
            let codec = [Codec::Gzip, Codec::Snappy, Codec::Lz4, Codec::Zstd][sink.property::<usize>("codec")? - 1];
            saw = bytework::compress(codec, text("data")?.as_bytes())?;
        }
        "world" => {
            let (before, mut first, mut second) = (clock::monotonic(), [0; 16], [0; 16]);
            clock::sleep(Duration::from_millis(20));
            assert!(clock::monotonic() - before >= Duration::from_millis(20));
            random::fill(&mut first).and(random::fill(&mut second))?;
            assert_ne!(first, second);
            log::debug("{\"msg\": \"text\"}");
            log::warning("careful");
            log::record(Level::Error, "broken", &[("count", &3)]);
            write!(saw, "{}", clock::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs())?;
        }
        "std" if cfg!(target_os = "wasi") => {
            let (path, began) = (sink.property::<PathBuf>("path")?.join("file"), Instant::now());
            std::fs::write(&path, "text")?;
            std::fs::File::open(&path)?.sync_all()?;
            std::thread::sleep(Duration::from_millis(20));
            assert!(began.elapsed() >= Duration::from_millis(20) && SystemTime::now() > UNIX_EPOCH);
            println!("printed {}", std::env::vars().count());
            saw = std::fs::read(&path)?;
        }
        "json" => {
            for (_, encoded) in sink.prefixed("text.") {
                let parsed = Json::from(encoded).base64().and_then(|bytes| Json::parse(&bytes));
                writeln!(saw, "{}", parsed.map_or_else(|_| "invalid".to_owned(), |json| json.to_string()))?;
            }
        }
        "allocate" => saw = vec![1; sink.property("size")?],
        other => panic!("there is no action {other}"),
    }
    Ok(saw)
}

fn encode(rows: &Batch, saw: &mut Vec<u8>) -> Result<()> {
    let numeric = Encoding::json().date("unix_day").time("milli").timestamp("milli").timestamptz("micro");
    for (encoding, range) in [
        (Encoding::csv().delimiter(";").header(true).columns(&[2, 0]).max_bytes(1), 0..4),
        (Encoding::text().columns(&[1]), 2..4),
        (numeric.jsonb("dynamic").non_finite("null").sized(true).columns(&[4, 9, 10, 11, 12, 13]), 1..2),
    ] {
        let mut encoder = Encoder::new(rows.schema(), &encoding)?;
        let taken = encoder.write_range(rows, range)?;
        let size = encoder.read_to_end(saw)?;
        assert_eq!(encoder.size()?, size as u64);
        writeln!(saw, "|{taken}")?;
    }
    // There are only 1,024 handles.
    (0..1100).try_for_each(|_| {
        Encoder::new(&sinkhost::Schema::new(rows.schema().columns[..1].to_vec(), &[]), &Encoding::json()).map(drop)
    })
}

fn parquet(sink: &Sink, rows: &Batch, saw: &mut Vec<u8>) -> Result<()> {
    let path: PathBuf = sink.property("path")?;
    let layout = Parquet::new().compression("snappy").row_group_bytes(1 << 20).op_field("op").columns([
        ParquetColumn::new("id").id(1).required(true),
        ParquetColumn::new("wide").from("id").stored_as("decimal").precision(20).scale(2).length(16),
        ParquetColumn::new("name").id(2),
    ]);
    let mut encoder = Encoder::to_file(rows.schema(), &Encoding::parquet(layout), &File::create(&path)?)?;
    // This would get the encoder's descriptor, had that been closed.
    let other = File::create(path.with_extension("other"))?;
    let mut from = 0;
    while let Some(misfit) = encoder.check(rows, from..rows.len())? {
        writeln!(saw, "misfit {} {:?}", misfit.row, misfit.column)?;
        rows.row(misfit.row).reject(misfit.column.as_deref(), &misfit.reason)?;
        encoder.write_range(rows, from..misfit.row)?;
        from = misfit.row + 1;
    }
    encoder.write_range(rows, from..rows.len())?;
    let written = encoder.finish(&[("made by", "the probe")])?;
    assert_eq!((written.size, other.metadata()?.size), (sinkhost::fs::metadata(&path)?.size, 0));
    writeln!(saw, "{} rows from {:?}", written.rows, written.row_groups)?;
    for c in written.columns.iter().filter(|column| column.id > 0) {
        writeln!(saw, "{}: {} {} {} {:?} {:?}", c.id, c.values, c.nulls, c.nans, c.lower, c.upper)?;
    }
    for batch in Decoder::parquet(rows.schema(), File::open(&path)?)? {
        writeln!(saw, "{:?}", batch?)?;
    }
    let mut garbage = Decoder::parquet(rows.schema(), std::io::Cursor::new([7; 100]))?;
    assert!(matches!((garbage.next(), garbage.next()), (Some(Err(_)), None)));
    Ok(())
}

/// Sends a line in the clear if `upgrade` is set, then `size` bytes, and reads to the end.
fn talk(sink: &Sink, saw: &mut Vec<u8>) -> Result<()> {
    let mut tls = sink.optional::<String>("ca")?.map(|ca| Tls::new().ca(&ca).alpn(&["other", "probe"]));
    if let Some(certificate) = sink.optional::<String>("certificate")? {
        let key: String = sink.property("key")?;
        tls = tls.map(|tls| tls.identity(&certificate, &key).server_name("elsewhere").verify(Verify::Ca));
    }
    let minute = Duration::from_secs(60);
    let connect = Connect::to(&sink.property::<String>("address")?).keep_alive(minute, minute, 3).timeout(minute);
    let mut socket = match tls {
        Some(tls) if sink.properties.contains_key("upgrade") => {
            let mut socket = connect.open()?;
            socket.write_all(b"TLS\n")?;
            socket.start_tls(&tls)?;
            socket
        }
        Some(tls) => connect.tls(tls).open()?,
        None => connect.open()?,
    };
    if let Some(millis) = sink.optional("impatient")? {
        assert!(!socket.readable(Duration::ZERO)?);
        socket.set_timeout(Some(Duration::from_millis(millis)));
        return Ok(socket.read_exact(&mut [0])?);
    }
    socket.write_all(&vec![b'x'; sink.property("size")?])?;
    socket.close_write()?;
    assert!(socket.readable(minute)?);
    socket.read_to_end(saw)?;
    let status = socket.status()?;
    Ok(write!(saw, " {} {:?} {}", status.remote, status.protocol, status.closed)?)
}
