package io.sinkhost.flink;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLongArray;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.functions.source.legacy.RichParallelSourceFunction;

/**
 * A source of the ids below a limit that the test raises. It has eight lanes, which rescaling shares out, and says how far each has
 * come. Its switches are static, since the cluster runs in the driver's JVM.
 */
@SuppressWarnings("deprecation")
final class Lanes extends RichParallelSourceFunction<Long> implements CheckpointedFunction {
    private static final long serialVersionUID = 1;
    private static final int COUNT = 8;
    private static final AtomicLongArray REACHED = new AtomicLongArray(COUNT);

    static volatile long limit;
    /** Subtasks below this number end once they have reached the limit. */
    static volatile int ending;
    /** This subtask takes no barrier. */
    static volatile int stalled;

    private transient ListState<Long> state;
    private transient List<Long> next;
    private volatile boolean cancelled;

    static void reset() {
        limit = 0;
        ending = 0;
        stalled = -1;
        forget();
    }

    static void forget() {
        for (int lane = 0; lane < COUNT; lane++) {
            REACHED.set(lane, 0);
        }
    }

    static long sent() {
        long sent = 0;
        for (int lane = 0; lane < COUNT; lane++) {
            sent += REACHED.get(lane) / COUNT;
        }
        return sent;
    }

    @Override
    public void initializeState(FunctionInitializationContext context) throws Exception {
        state = context.getOperatorStateStore().getListState(new ListStateDescriptor<>("next", Types.LONG));
        next = new ArrayList<>();
        state.get().forEach(next::add);
        var task = getRuntimeContext().getTaskInfo();
        for (long lane = task.getIndexOfThisSubtask(); lane < COUNT && !context.isRestored(); lane += task.getNumberOfParallelSubtasks()) {
            next.add(lane);
        }
        next.forEach(id -> REACHED.set((int) (id % COUNT), id));
    }

    @Override
    public void snapshotState(FunctionSnapshotContext context) throws Exception {
        state.update(next);
    }

    @Override
    public void run(SourceContext<Long> out) throws InterruptedException {
        int subtask = getRuntimeContext().getTaskInfo().getIndexOfThisSubtask();
        while (!cancelled) {
            boolean ends = subtask < ending;
            boolean idle = true;
            synchronized (out.getCheckpointLock()) {
                while (stalled == subtask && !cancelled) {
                    Thread.sleep(5);
                }
                for (int i = 0; i < next.size(); i++) {
                    long id = next.get(i);
                    if (id < limit) {
                        out.collect(id);
                        next.set(i, id + COUNT);
                        REACHED.set((int) (id % COUNT), id + COUNT);
                        idle = false;
                    }
                }
            }
            if (idle && ends) {
                return;
            } else if (idle) {
                Thread.sleep(10);
            }
        }
    }

    @Override
    public void cancel() {
        cancelled = true;
    }
}
