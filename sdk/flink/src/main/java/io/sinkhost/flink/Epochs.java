package io.sinkhost.flink;

/**
 * Numbers a job's epochs, which must rise along the sink's timeline whatever becomes of checkpoint ids.
 *
 * <p>A writer does not know the id of the checkpoint to come, so a span is named after the one that it follows: its epoch is
 * base + that id + 1. Every writer has passed a checkpoint that completes, so all that is open or staged later lies above that
 * checkpoint's commit, whichever others were aborted.
 *
 * <p>Each job has a block of epochs, whose start is its base. It claims that with an empty commit before its first checkpoint can
 * complete, so tasks can work the base out from the host's answer alone, and need no state that rescaling would have to share out.
 */
final class Epochs {
    private static final long BLOCK = 10_000_000_000L;

    private Epochs() {}

    /** The result is the same before and after the claim, and before and after the commits of the restored checkpoint. */
    static long base(long lastCommitted, long restoredCheckpoint) {
        long base = lastCommitted / BLOCK * BLOCK;
        return after(base, restoredCheckpoint) > lastCommitted ? base : Math.addExact(base, BLOCK);
    }

    static long after(long base, long checkpoint) {
        return Math.addExact(base, checkpoint + 1);
    }
}
