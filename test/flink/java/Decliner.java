package io.sinkhost.flink;

import java.io.IOException;
import java.util.concurrent.FutureTask;
import org.apache.flink.runtime.checkpoint.CheckpointOptions;
import org.apache.flink.runtime.state.CheckpointStreamFactory;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.operators.OperatorSnapshotFutures;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/** Passes rows and barriers on, and fails its own part of a checkpoint on demand. Flink then aborts one that the writers have staged. */
final class Decliner extends AbstractStreamOperator<Long> implements OneInputStreamOperator<Long, Long> {
    private static final long serialVersionUID = 1;

    static volatile boolean declining;

    @Override
    public void processElement(StreamRecord<Long> element) {
        output.collect(element);
    }

    @Override
    public OperatorSnapshotFutures snapshotState(long id, long time, CheckpointOptions options, CheckpointStreamFactory factory) throws Exception {
        OperatorSnapshotFutures futures = super.snapshotState(id, time, options, factory);
        if (declining) {
            futures.setOperatorStateRawFuture(new FutureTask<>(() -> {
                Thread.sleep(300); // for the barrier to reach the committer
                throw new IOException("declined on purpose");
            }));
        }
        return futures;
    }
}
