package io.sinkhost.flink;

import com.google.protobuf.ByteString;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.flink.core.memory.DataInputDeserializer;
import org.apache.flink.core.memory.DataOutputSerializer;

/**
 * Rows that are staged up to an epoch: by one writer on the way to Gather, and by all on the way to the committer, which keeps
 * this in checkpoints.
 *
 * @param base the first epoch of the job's block, as the sender has it
 * @param previous the epoch at which the job leaves the sink before this commit
 * @param first the epoch of the earliest span. A commit between previous and this one is another job's
 * @param metadata the host's, one for each span that had rows. A local writer's is empty
 */
record Staged(long base, long previous, long first, long epoch, List<ByteString> metadata) {
    /** One writer's span. */
    Staged(long base, long epoch, List<ByteString> metadata) {
        this(base, epoch, epoch, epoch, metadata);
    }

    /** Its format is stored, so every later release must read version 1. */
    static final class Serializer implements SimpleVersionedSerializer<Staged> {
        @Override
        public int getVersion() {
            return 1;
        }

        @Override
        public byte[] serialize(Staged staged) throws IOException {
            DataOutputSerializer out = new DataOutputSerializer(256);
            out.writeLong(staged.base);
            out.writeLong(staged.previous);
            out.writeLong(staged.first);
            out.writeLong(staged.epoch);
            out.writeInt(staged.metadata.size());
            for (ByteString item : staged.metadata) {
                out.writeInt(item.size());
                out.write(item.toByteArray());
            }
            return out.getCopyOfBuffer();
        }

        @Override
        public Staged deserialize(int version, byte[] serialized) throws IOException {
            if (version != getVersion()) {
                throw new IOException("the sink's state has version " + version + ", from a newer sinkhost-flink");
            }
            DataInputDeserializer in = new DataInputDeserializer(serialized);
            long base = in.readLong();
            long previous = in.readLong();
            long first = in.readLong();
            long epoch = in.readLong();
            List<ByteString> metadata = new ArrayList<>();
            for (int left = in.readInt(); left > 0; left--) {
                int size = in.readInt();
                if (size < 0 || size > in.available()) {
                    throw new IOException("the sink's state is damaged");
                }
                metadata.add(ByteString.copyFrom(serialized, in.getPosition(), size));
                in.skipBytesToRead(size);
            }
            return new Staged(base, previous, first, epoch, metadata);
        }
    }
}
