package io.sinkhost.flink;

import io.grpc.Status;
import java.io.IOException;
import java.util.Collection;
import org.apache.flink.api.connector.sink2.Committer;
import org.apache.flink.api.connector.sink2.CommitterInitContext;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Flink calls it in the order of checkpoints: once each has completed, and again for those of a restored one. */
final class StagedCommitter implements Committer<Staged> {
    private static final Logger LOG = LoggerFactory.getLogger(StagedCommitter.class);

    private final Destination destination;
    private final Coordinator coordinator;
    /** The id of the restored checkpoint, or 0. */
    private final long restored;

    StagedCommitter(Destination destination, CommitterInitContext context) {
        this.destination = destination;
        coordinator = new Coordinator(destination);
        restored = context.getRestoredCheckpointId().orElse(0);
    }

    @Override
    public void commit(Collection<CommitRequest<Staged>> requests) throws IOException, InterruptedException {
        for (CommitRequest<Staged> request : requests) {
            Staged staged = request.getCommittable();
            // Gather's check comes too late for a restored commit, since the two tasks start side by side.
            long committed = coordinator.lastCommitted();
            if (staged.previous() < committed && committed < staged.first() && !destination.allowOlderSavepoint) {
                throw destination.olderSavepoint(staged.epoch(), committed);
            }
            try {
                coordinator.commit(staged.epoch(), staged.metadata());
            } catch (HostException e) {
                // The host answers a repeat. This is one that it has rolled back or forgotten since.
                boolean wasRestored = staged.epoch() < Epochs.after(staged.base(), restored);
                if (e.code != Status.Code.FAILED_PRECONDITION || !wasRestored || coordinator.lastCommitted() < staged.epoch()) {
                    throw e;
                } else if (!destination.allowOlderSavepoint) {
                    throw destination.olderSavepoint(staged.epoch(), coordinator.lastCommitted());
                }
                LOG.warn("Sink \"{}\" passes over a commit of an older savepoint: {}", destination.name(), e.getMessage());
                request.signalAlreadyCommitted();
            }
        }
    }

    @Override
    public void close() {
        coordinator.close();
    }
}
