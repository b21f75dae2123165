import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.ScramCredentialInfo;
import org.apache.kafka.clients.admin.ScramMechanism;
import org.apache.kafka.clients.admin.UserScramCredentialUpsertion;
import org.apache.kafka.common.acl.AccessControlEntry;
import org.apache.kafka.common.acl.AclBinding;
import org.apache.kafka.common.acl.AclBindingFilter;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.acl.AclPermissionType;
import org.apache.kafka.common.resource.PatternType;
import org.apache.kafka.common.resource.ResourcePattern;
import org.apache.kafka.common.resource.ResourceType;

/**
 * Makes a SCRAM user and ACLs in one JVM, where Kafka's tools would take one for each.
 *
 * <p>Arguments: BROKERS USER PASSWORD, then any number of USER:OPERATION:RESOURCE_TYPE:NAME_PREFIX.
 */
public class Provision {
    public static void main(String[] args) throws Exception {
        try (Admin admin = Admin.create(Map.of("bootstrap.servers", args[0]))) {
            for (ScramMechanism mechanism : List.of(ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512)) {
                var user = new UserScramCredentialUpsertion(args[1], new ScramCredentialInfo(mechanism, 4096), args[2]);
                admin.alterUserScramCredentials(List.of(user)).all().get();
            }
            List<AclBinding> acls = new ArrayList<>();
            for (String grant : List.of(args).subList(3, args.length)) {
                String[] parts = grant.split(":");
                var operation = AclOperation.fromString(parts[1]);
                acls.add(new AclBinding(
                        new ResourcePattern(ResourceType.fromString(parts[2]), parts[3], PatternType.PREFIXED),
                        new AccessControlEntry("User:" + parts[0], "*", operation, AclPermissionType.ALLOW)));
            }
            admin.createAcls(acls).all().get();
            while (admin.describeAcls(AclBindingFilter.ANY).values().get().size() < acls.size()) {
                Thread.sleep(20);
            }
        }
    }
}
