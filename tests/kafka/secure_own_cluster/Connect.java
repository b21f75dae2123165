import java.util.Properties;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.common.utils.Utils;

/** Connects with each properties file named, loaded as Kafka's tools load a --command-config. */
public class Connect {
    public static void main(String[] files) throws Exception {
        for (String file : files) {
            Properties properties = Utils.loadProps(file);
            try (Admin admin = Admin.create(properties)) {
                System.out.println(file + " reaches " + admin.describeCluster().clusterId().get());
            }
        }
    }
}
