package io.sinkhost.flink;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ConfigOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.ValidationException;

/** The sink's own options. No connector's property starts as they do. */
final class Options {
    static final String PREFIX = "sinkhost.";

    static final ConfigOption<String> ADDRESSES = text("addresses");
    static final ConfigOption<String> NAME = text("name");
    static final ConfigOption<String> CONNECTOR = text("connector");
    static final ConfigOption<String> TOKEN = text("token");
    static final ConfigOption<Boolean> TLS = ConfigOptions.key(PREFIX + "tls").booleanType().defaultValue(false);
    static final ConfigOption<String> TLS_CA = text("tls.ca");
    static final ConfigOption<String> TLS_CERTIFICATE = text("tls.certificate");
    static final ConfigOption<String> TLS_KEY = text("tls.key");
    static final ConfigOption<Duration> FAILOVER_TIMEOUT = ConfigOptions.key(PREFIX + "failover-timeout").durationType().defaultValue(Duration.ofMinutes(1));
    static final ConfigOption<Boolean> ALLOW_OLDER_SAVEPOINT = ConfigOptions.key(PREFIX + "allow-older-savepoint").booleanType().defaultValue(false);

    static final Set<ConfigOption<?>> REQUIRED = Set.of(ADDRESSES, NAME, CONNECTOR);
    static final Set<ConfigOption<?>> OPTIONAL = Set.of(TOKEN, TLS, TLS_CA, TLS_CERTIFICATE, TLS_KEY, FAILOVER_TIMEOUT, ALLOW_OLDER_SAVEPOINT);

    private Options() {}

    private static ConfigOption<String> text(String name) {
        return ConfigOptions.key(PREFIX + name).stringType().noDefaultValue();
    }

    /** Returns the sink's own options among those given, once they are checked. */
    static Configuration own(Map<String, String> given) {
        List<String> known = new ArrayList<>();
        REQUIRED.forEach(option -> known.add(option.key()));
        for (String name : known) {
            if (given.getOrDefault(name, "").isBlank()) {
                throw new ValidationException("the option '" + name + "' is required");
            }
        }
        OPTIONAL.forEach(option -> known.add(option.key()));
        Collections.sort(known);
        Configuration own = new Configuration();
        given.forEach((name, value) -> {
            if (known.contains(name)) {
                own.setString(name, value);
            } else if (name.startsWith(PREFIX)) {
                throw new ValidationException("there is no option '" + name + "', only " + String.join(", ", known));
            }
        });
        return own;
    }
}
