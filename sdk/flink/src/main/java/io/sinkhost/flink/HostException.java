package io.sinkhost.flink;

import io.grpc.Status;
import java.io.IOException;

/** How a host ended a call, or why it could not be reached. */
final class HostException extends IOException {
    private static final long serialVersionUID = 1;

    final Status.Code code;

    HostException(String address, Status status) {
        super("sinkhost at " + address + ": " + status.getCode() + ": " + status.getDescription()
                + (status.getCause() == null ? "" : ": " + status.getCause().getMessage()));
        code = status.getCode();
    }

    /** ABORTED is among these since a sink's own tasks take the coordinator over from each other. */
    boolean passing() {
        return code == Status.Code.UNAVAILABLE || code == Status.Code.ABORTED;
    }
}
