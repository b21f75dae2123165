import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Future;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewPartitionReassignment;
import org.apache.kafka.clients.admin.TopicDescription;
import org.apache.kafka.common.ElectionType;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.TopicPartitionInfo;

/** MoveLeaders BOOTSTRAP TOPIC...: makes another in-sync replica the preferred leader of each partition, and elects it. */
public final class MoveLeaders {
    private MoveLeaders() {}

    public static void main(String[] args) throws Exception {
        List<String> topics = List.of(args).subList(1, args.length);
        try (Admin admin = Admin.create(Map.<String, Object>of("bootstrap.servers", args[0]))) {
            Map<TopicPartition, Integer> wanted = new HashMap<>();
            Map<TopicPartition, Optional<NewPartitionReassignment>> orders = new HashMap<>();
            describe(admin, topics).forEach((partition, info) -> {
                List<Node> replicas = new ArrayList<>(info.replicas());
                Node successor = info.isr().stream().filter(node -> !node.equals(info.leader())).findFirst()
                        .orElseThrow(() -> new IllegalStateException(partition + " has no other replica in sync"));
                Collections.rotate(replicas, -replicas.indexOf(successor));
                wanted.put(partition, successor.id());
                orders.put(partition, Optional.of(new NewPartitionReassignment(replicas.stream().map(Node::id).toList())));
            });
            admin.alterPartitionReassignments(orders).all().get();

            for (int attempt = 0; attempt < 300 && !wanted.isEmpty(); attempt++) {
                admin.electLeaders(ElectionType.PREFERRED, wanted.keySet()).partitions().get();
                Thread.sleep(100);
                describe(admin, topics).forEach((partition, info) -> {
                    if (info.leader() != null) {
                        wanted.remove(partition, info.leader().id());
                    }
                });
            }
            if (!wanted.isEmpty()) {
                throw new IllegalStateException("these leaders were not elected: " + wanted);
            }
        }
    }

    private static Map<TopicPartition, TopicPartitionInfo> describe(Admin admin, List<String> topics) throws Exception {
        Map<TopicPartition, TopicPartitionInfo> partitions = new HashMap<>();
        Object result = admin.describeTopics(topics);
        // Kafka 2.8 has only the first name for this method, and Kafka 4 only the second.
        String method = Stream.of(result.getClass().getMethods()).anyMatch(m -> m.getName().equals("all"))
                ? "all" : "allTopicNames";
        Map<?, ?> described = (Map<?, ?>) ((Future<?>) result.getClass().getMethod(method).invoke(result)).get();
        described.forEach((topic, description) -> {
            for (TopicPartitionInfo info : ((TopicDescription) description).partitions()) {
                partitions.put(new TopicPartition((String) topic, info.partition()), info);
            }
        });
        return partitions;
    }
}
