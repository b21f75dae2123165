import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** The kinds of rules that rented clusters have. A topic's name says which apply to it. */
public class Policy implements CreateTopicPolicy {
    public Policy() {}

    @Override
    public void validate(RequestMetadata topic) {
        Map<String, String> settings = topic.configs();
        switch (topic.topic().split("-")[0]) {
            case "capped" -> {
                cap(settings, "retention.ms", 30 * 86_400_000L);
                cap(settings, "retention.bytes", 1L << 30);
                cap(settings, "max.message.bytes", 2L << 20);
            }
            case "fixed" -> require(settings.isEmpty(), "no setting may be changed");
            case "explicit" -> require(settings.containsKey("retention.ms"), "retention.ms must be given");
            case "forbidden" -> require(false, "ask the platform team for a topic");
            default -> {}
        }
    }

    private static void cap(Map<String, String> settings, String name, long most) {
        long value = Long.parseLong(settings.getOrDefault(name, "0"));
        require(value >= 0 && value <= most, name + " is out of range");
    }

    private static void require(boolean condition, String reason) {
        if (!condition) {
            throw new PolicyViolationException(reason);
        }
    }

    @Override
    public void configure(Map<String, ?> properties) {}

    @Override
    public void close() {}
}
