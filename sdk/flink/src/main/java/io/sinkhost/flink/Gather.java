package io.sinkhost.flink;

import com.google.protobuf.ByteString;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.TreeSet;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.runtime.execution.SuppressRestartsException;
import org.apache.flink.runtime.jobgraph.JobType;
import org.apache.flink.runtime.state.StateInitializationContext;
import org.apache.flink.runtime.state.StateSnapshotContext;
import org.apache.flink.streaming.api.connector.sink2.CommittableMessage;
import org.apache.flink.streaming.api.connector.sink2.CommittableSummary;
import org.apache.flink.streaming.api.connector.sink2.CommittableWithLineage;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/** The one operator between writers and committer. It makes one commit of all that a checkpoint covers, and checks where the job stands. */
final class Gather extends AbstractStreamOperator<CommittableMessage<Staged>> implements OneInputStreamOperator<CommittableMessage<Staged>, CommittableMessage<Staged>> {
    private static final long serialVersionUID = 1;
    private static final int KEPT_EPOCHS = 1000;

    private final Destination destination;
    private transient List<Staged> waiting;
    private transient boolean streaming;
    private transient long base;
    private transient long lastCheckpoint;
    /** The latest epochs at which this job can have left the sink, which the state keeps. A host may commit each span by itself. */
    private transient TreeSet<Long> own;
    private transient ListState<Long> state;

    Gather(Destination destination) {
        this.destination = destination;
    }

    @Override
    public void initializeState(StateInitializationContext context) throws Exception {
        super.initializeState(context);
        waiting = new ArrayList<>();
        lastCheckpoint = context.getRestoredCheckpointId().orElse(0);
        state = context.getOperatorStateStore().getListState(new ListStateDescriptor<>("epochs-v1", Types.LONG));
        own = new TreeSet<>();
        state.get().forEach(own::add);
        streaming = getContainingTask().getEnvironment().getJobType() == JobType.STREAMING;
        if (!streaming) { // the one commit comes after every writer has ended, so they need not agree on a base
            return;
        } else if (getContainingTask().getJobConfiguration().get(CheckpointingOptions.CHECKPOINTING_INTERVAL) == null) {
            LOG.warn("Without checkpoints, sink \"{}\" commits only at the end of its input", destination.name());
        } else if (!getContainingTask().getConfiguration().getConfiguration().get(CheckpointingOptions.ENABLE_CHECKPOINTS_AFTER_TASKS_FINISH)) {
            // Flink's committer would wait for a last checkpoint, and the job would succeed without one.
            throw new SuppressRestartsException(new IllegalStateException("sink \"" + destination.name() + "\": leave '"
                    + CheckpointingOptions.ENABLE_CHECKPOINTS_AFTER_TASKS_FINISH.key() + "' on, or the rows at the end of the input would never be committed"));
        }
        try (Coordinator coordinator = new Coordinator(destination)) {
            long committed = coordinator.lastCommitted();
            // A job from an earlier savepoint can have committed this one's staged rows under an epoch below theirs.
            if (own.lower(committed) != null && !own.contains(committed) && !destination.allowOlderSavepoint) {
                throw destination.olderSavepoint(own.last(), committed);
            }
            base = Epochs.base(committed, lastCheckpoint);
            if (base > committed) {
                coordinator.commit(base, List.of());
            }
            own.removeIf(epoch -> epoch > Epochs.after(base, lastCheckpoint)); // those of a journal that is gone
            own.add(Math.max(base, committed));
        }
    }

    /** Failing here loses nothing, since the checkpoint cannot complete. Later, one writer's commit would roll back another's rows. */
    @Override
    public void processElement(StreamRecord<CommittableMessage<Staged>> element) throws IOException {
        if (element.getValue() instanceof CommittableWithLineage<Staged> report) {
            Staged staged = report.getCommittable();
            if (streaming && staged.base() != base) {
                throw new IOException("sink \"" + destination.name() + "\": another job's commit came between the starts of this job's tasks;"
                        + " nothing is lost, and a restart mends it unless that job is still running");
            } else if (!staged.metadata().isEmpty()) {
                waiting.add(staged);
            }
        }
    }

    @Override
    public void prepareSnapshotPreBarrier(long checkpointId) {
        emit(checkpointId, Epochs.after(base, checkpointId));
    }

    @Override
    public void finish() {
        emit(lastCheckpoint + 1, Long.MAX_VALUE);
    }

    /** Where barriers are not aligned, a fast writer's later span may be here already. It stays out of this checkpoint. */
    private void emit(long checkpoint, long before) {
        lastCheckpoint = checkpoint;
        long previous = own.isEmpty() ? Long.MAX_VALUE : own.last(); // a batch may follow any commit
        long first = Long.MAX_VALUE;
        long epoch = 0;
        List<ByteString> metadata = new ArrayList<>();
        for (Staged staged : waiting) {
            if (staged.epoch() < before) {
                first = Math.min(first, staged.epoch());
                epoch = Math.max(epoch, staged.epoch());
                metadata.addAll(staged.metadata());
                own.add(staged.epoch());
            }
        }
        waiting.removeIf(staged -> staged.epoch() < before);
        if (!metadata.isEmpty()) {
            output.collect(new StreamRecord<>(new CommittableSummary<>(0, 1, checkpoint, 1, 0)));
            output.collect(new StreamRecord<>(new CommittableWithLineage<>(new Staged(base, previous, first, epoch, metadata), checkpoint, 0)));
        }
    }

    @Override
    public void snapshotState(StateSnapshotContext context) throws Exception {
        super.snapshotState(context);
        while (own.size() > KEPT_EPOCHS) {
            own.pollFirst();
        }
        state.update(List.copyOf(own));
    }
}
