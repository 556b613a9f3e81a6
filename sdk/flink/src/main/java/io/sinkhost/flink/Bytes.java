package io.sinkhost.flink;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import io.sinkhost.flink.wire.Buffer;
import java.nio.ByteBuffer;

/** A buffer of a chunk, which grows and is used again. */
final class Bytes {
    private ByteBuffer buffer = ByteBuffer.allocate(256);

    /** Returns the big-endian buffer, with room for that many more bytes. */
    ByteBuffer room(int size) {
        if (buffer.remaining() < size) {
            buffer = ByteBuffer.allocate(Math.max(Math.addExact(buffer.position(), size), 2 * buffer.position())).put(buffer.flip());
        }
        return buffer;
    }

    /** Sets the bit of the next slot of a bitmap, whose first byte has the number of slots modulo 8. */
    void putBit(int slot, boolean set) {
        if (slot % 8 == 0) {
            room(2).put(new byte[slot == 0 ? 2 : 1]);
        }
        buffer.array()[0] = (byte) ((slot + 1) % 8);
        if (set) {
            buffer.array()[1 + slot / 8] |= (byte) (1 << slot % 8);
        }
    }

    int size() {
        return buffer.position();
    }

    Buffer takeBitmap() {
        if (size() == 0) {
            buffer.put((byte) 0);
        }
        return take();
    }

    /** Empties the buffer. The result is valid until something is put into it. */
    Buffer take() {
        ByteString body = UnsafeByteOperations.unsafeWrap(buffer.array(), 0, buffer.position());
        buffer.clear();
        return Buffer.newBuilder().setCompression(Buffer.CompressionType.NONE).setBody(body).build();
    }
}
