package io.sinkhost.flink;

import io.grpc.ChannelCredentials;
import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.TlsChannelCredentials;
import java.io.File;
import java.io.IOException;
import java.io.Serializable;
import java.time.Duration;
import java.util.concurrent.TimeUnit;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.table.api.ValidationException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The hosts that share a journal, and how to reach them. */
final class Hosts implements Serializable {
    private static final long serialVersionUID = 1;
    private static final Logger LOG = LoggerFactory.getLogger(Hosts.class);

    private final String[] addresses;
    private final String token;
    private final boolean tls;
    private final String ca;
    private final String certificate;
    private final String key;
    private final Duration failover;

    /** Something to do at one host. */
    interface Attempt<T> {
        T at(String address) throws IOException, InterruptedException;
    }

    Hosts(ReadableConfig options) {
        addresses = options.get(Options.ADDRESSES).strip().split("\\s*[,;]\\s*", -1);
        for (String address : addresses) {
            if (!address.matches("([\\w.-]+|\\[[0-9a-fA-F:.]+]):\\d{1,5}")) {
                throw new ValidationException(Options.ADDRESSES.key() + ": \"" + address + "\" is not HOST:PORT");
            }
        }
        token = options.getOptional(Options.TOKEN).map(String::strip).orElse(null);
        if (token != null && !token.matches("[!-~]+")) {
            throw new ValidationException(Options.TOKEN.key() + " is empty, or holds a character that no token has");
        }
        ca = options.get(Options.TLS_CA);
        certificate = options.get(Options.TLS_CERTIFICATE);
        key = options.get(Options.TLS_KEY);
        if ((certificate == null) != (key == null)) {
            throw new ValidationException("give both " + Options.TLS_CERTIFICATE.key() + " and " + Options.TLS_KEY.key() + ", or neither");
        }
        tls = options.get(Options.TLS) || ca != null || certificate != null;
        failover = options.get(Options.FAILOVER_TIMEOUT);
    }

    /** Goes round the hosts from the given one, for as long as the failures are of a passing kind and the time lasts. */
    <T> T failingOver(int first, Attempt<T> attempt) throws IOException, InterruptedException {
        return tryEach(first, failover, attempt);
    }

    /** Tries each host once. */
    <T> T atAny(Attempt<T> attempt) throws IOException, InterruptedException {
        return tryEach(0, Duration.ZERO, attempt);
    }

    private <T> T tryEach(int first, Duration patience, Attempt<T> attempt) throws IOException, InterruptedException {
        long began = 0;
        for (int tried = 1; ; tried++) {
            try {
                return attempt.at(addresses[Math.floorMod(first + tried - 1, addresses.length)]);
            } catch (HostException e) {
                if (tried == 1) {
                    began = System.nanoTime();
                }
                boolean round = tried % addresses.length == 0;
                if (!e.passing() || round && Duration.ofNanos(System.nanoTime() - began).compareTo(patience) >= 0) {
                    throw e;
                }
                LOG.warn("Trying the next host after: {}", e.getMessage());
                if (round) {
                    Thread.sleep(Math.min(100L * tried, 2000));
                }
            }
        }
    }

    /** The pings are what notices a host that is paused or cut off. */
    ManagedChannel connect(String address) throws IOException {
        return Grpc.newChannelBuilder("dns:///" + address, credentials())
                .keepAliveTime(10, TimeUnit.SECONDS)
                .keepAliveTimeout(20, TimeUnit.SECONDS)
                .disableRetry()
                .directExecutor()
                .build();
    }

    private ChannelCredentials credentials() throws IOException {
        if (!tls) {
            return InsecureChannelCredentials.create();
        }
        TlsChannelCredentials.Builder secure = TlsChannelCredentials.newBuilder();
        if (ca != null) {
            secure.trustManager(new File(ca));
        }
        if (certificate != null) {
            secure.keyManager(new File(certificate), new File(key));
        }
        return secure.build();
    }

    Metadata headers() {
        Metadata headers = new Metadata();
        if (token != null) {
            headers.put(Metadata.Key.of("authorization", Metadata.ASCII_STRING_MARSHALLER), "Bearer " + token);
        }
        return headers;
    }
}
