package io.sinkhost.flink;

import io.grpc.CallOptions;
import io.grpc.ClientCall;
import io.grpc.ConnectivityState;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;

/** A gRPC call on a connection of its own, for one thread. Every wait can be interrupted. */
final class Call<Q, A> implements AutoCloseable {
    /** A host that takes a connection and says nothing is given up after this long. */
    private static final long CONNECT_MILLIS = 20_000;

    private final String address;
    private final ManagedChannel channel;
    private final ClientCall<Q, A> call;
    private final Queue<A> answers = new ArrayDeque<>();
    private Metadata headers = new Metadata();
    private Status end;

    /** Answers that are not wanted are dropped as they come, so that they never hold the host up. */
    Call(Hosts hosts, String address, MethodDescriptor<Q, A> method, Predicate<A> wanted) throws IOException {
        this.address = address;
        channel = hosts.connect(address);
        call = channel.newCall(method, CallOptions.DEFAULT);
        call.start(new ClientCall.Listener<>() {
            @Override
            public void onHeaders(Metadata received) {
                update(() -> headers = received);
            }

            @Override
            public void onMessage(A answer) {
                if (wanted.test(answer)) {
                    update(() -> answers.add(answer));
                }
            }

            @Override
            public void onReady() {
                update(() -> {});
            }

            @Override
            public void onClose(Status status, Metadata trailers) {
                update(() -> end = status.isOk() ? Status.UNAVAILABLE.withDescription("it has ended the stream") : status);
            }
        }, hosts.headers());
        call.request(Integer.MAX_VALUE);
    }

    private synchronized void update(Runnable change) {
        change.run();
        notifyAll();
    }

    /** Sends a call's first request and returns its answer. After a failure, the call is closed. */
    A begin(Q request, boolean only) throws IOException, InterruptedException {
        boolean begun = false;
        try {
            awaitConnection();
            if (only) { // such a call never says that it is ready
                call.sendMessage(request);
                call.halfClose();
            } else {
                send(request);
            }
            A answer = receive();
            begun = true;
            return answer;
        } finally {
            if (!begun) {
                close();
            }
        }
    }

    private void awaitConnection() throws IOException, InterruptedException {
        long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(CONNECT_MILLIS);
        while (channel.getState(true) != ConnectivityState.READY && !ended()) {
            if (System.nanoTime() - deadline > 0) {
                throw new HostException(address, Status.UNAVAILABLE.withDescription("it does not answer"));
            }
            Thread.sleep(2);
        }
    }

    /** Waits while the host reads no further, which is the sink's back-pressure. */
    void send(Q request) throws IOException, InterruptedException {
        synchronized (this) {
            while (end == null && !call.isReady()) {
                wait();
            }
            if (end != null) {
                throw new HostException(address, end);
            }
        }
        call.sendMessage(request);
    }

    synchronized A receive() throws IOException, InterruptedException {
        while (answers.isEmpty() && end == null) {
            wait();
        }
        if (answers.isEmpty()) {
            throw new HostException(address, end);
        }
        return answers.remove();
    }

    synchronized boolean ended() {
        return end != null;
    }

    /** Returns null for one that the host has not sent. */
    synchronized String header(String name) {
        return headers.get(Metadata.Key.of(name, Metadata.ASCII_STRING_MARSHALLER));
    }

    /** Returns 0 for a sink that has committed nothing. */
    long lastCommitted() {
        return Long.parseLong(Objects.requireNonNullElse(header("sinkhost-last-committed-epoch"), "0"));
    }

    @Override
    public void close() {
        call.cancel("closed", null);
        channel.shutdownNow();
    }
}
