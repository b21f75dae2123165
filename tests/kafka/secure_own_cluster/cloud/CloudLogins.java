import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.type.TypeReference;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.URLDecoder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.Provider;
import java.security.Security;
import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.Base64;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import javax.security.auth.callback.Callback;
import javax.security.auth.callback.CallbackHandler;
import javax.security.auth.login.AppConfigurationEntry;
import javax.security.sasl.SaslServer;
import javax.security.sasl.SaslServerFactory;
import org.apache.kafka.common.errors.SaslAuthenticationException;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerToken;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;
import software.amazon.awssdk.auth.credentials.AwsBasicCredentials;
import software.amazon.awssdk.auth.credentials.AwsCredentials;
import software.amazon.awssdk.auth.credentials.AwsSessionCredentials;
import software.amazon.awssdk.auth.signer.params.Aws4PresignerParams;
import software.amazon.awssdk.auth.signer.params.Aws4SignerParams;
import software.amazon.awssdk.http.SdkHttpFullRequest;
import software.amazon.awssdk.http.SdkHttpMethod;
import software.amazon.awssdk.regions.Region;

/**
 * Stands in for the logins of Amazon MSK and Google inside a broker, and for AWS's STS beside it.
 *
 * <p>Each AWS request is signed again, at its own time, by the signer that AWS's library for MSK uses. A key's id is
 * NAME, or NAME.EXPIRY_MS for a temporary one, and its secret is "hunter2/" and the id. Each login is printed.
 */
@SuppressWarnings("deprecation") // That signer is deprecated.
public class CloudLogins {
    static final Region REGION = Region.EU_WEST_1;
    static final String SESSION_TOKEN = "hunter2/session+token==";
    static final ObjectMapper JSON = new ObjectMapper();
    static final Map<String, Integer> ATTEMPTS = new ConcurrentHashMap<>();

    public static void premain(String stsFile) throws IOException {
        Security.addProvider(new IamProvider());
        HttpServer sts = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
        sts.createContext("/", CloudLogins::serveSts);
        sts.start();
        Files.writeString(Path.of(stsFile), "http://127.0.0.1:" + sts.getAddress().getPort());
    }

    record Session(String value, String principalName, long lifetimeMs) implements OAuthBearerToken {
        public Set<String> scope() { return Set.of(); }
        public Long startTimeMs() { return null; }
    }

    static void require(boolean condition, String otherwise) {
        if (!condition) throw new SaslAuthenticationException("[request-id]: " + otherwise);
    }

    static AwsCredentials keys(String id) {
        String secret = "hunter2/" + id;
        return id.contains(".") ? AwsSessionCredentials.create(id, secret, SESSION_TOKEN) : AwsBasicCredentials.create(id, secret);
    }

    static Clock clockAt(String timestamp) {
        Instant time = DateTimeFormatter.ofPattern("yyyyMMdd'T'HHmmssX").parse(timestamp, Instant::from);
        require(Duration.between(time, Instant.now()).abs().toMinutes() < 5, "Signature expired");
        return Clock.fixed(time, ZoneOffset.UTC);
    }

    static Map<String, String> parseQuery(String query) {
        Map<String, String> fields = new TreeMap<>();
        for (String pair : query.split("&")) {
            String[] parts = pair.split("=", 2);
            fields.put(parts[0], URLDecoder.decode(parts[1], UTF_8));
        }
        return fields;
    }

    /** The fields have names in lower case, and must be just those that AWS's signer makes. */
    static Session judge(String mechanism, String host, Map<String, String> fields) {
        require(fields.remove("user-agent") != null, "No user agent");
        String id = fields.get("x-amz-credential").split("/")[0];
        Clock clock = clockAt(fields.get("x-amz-date"));
        long seconds = Long.parseLong(fields.get("x-amz-expires"));
        require(seconds <= 900, "Too long a life");
        SdkHttpFullRequest request = SdkHttpFullRequest.builder().method(SdkHttpMethod.GET).protocol("https").host(host)
            .appendRawQueryParameter("Action", "kafka-cluster:Connect").build();
        Aws4PresignerParams params = Aws4PresignerParams.builder().awsCredentials(keys(id)).signingRegion(REGION)
            .signingName("kafka-cluster").signingClockOverride(clock).expirationTime(clock.instant().plusSeconds(seconds)).build();
        Map<String, String> expected = new TreeMap<>();
        software.amazon.awssdk.auth.signer.Aws4Signer.create().presign(request, params).rawQueryParameters()
            .forEach((name, values) -> expected.put(name.toLowerCase(Locale.ROOT), values.get(0)));
        // The echo shows whether a client hides its session token.
        require(expected.equals(fields), "Access denied for " + fields.get("x-amz-security-token"));

        String[] parts = id.split("\\.");
        long now = System.currentTimeMillis();
        long expiry = parts.length > 1 ? Long.parseLong(parts[1]) : now + 900_000;
        require(expiry > now + 500, "Session too short");
        require(!id.startsWith("busy") || ATTEMPTS.merge(id, 1, Integer::sum) % 3 == 0, "Too many connects");
        System.out.println("LOGIN " + parts[0] + " " + mechanism + " " + id);
        return new Session("", parts[0], expiry);
    }

    static void serveSts(HttpExchange exchange) throws IOException {
        byte[] body = exchange.getRequestBody().readAllBytes();
        int status = 200;
        String answer;
        try {
            Map<String, String> form = parseQuery(new String(body, UTF_8));
            require("2011-06-15".equals(form.get("Version")) && form.containsKey("RoleSessionName"), "Malformed");
            String caller = switch (form.get("Action")) {
                case "AssumeRole" -> signerOf(exchange, body);
                case "AssumeRoleWithWebIdentity" -> "hunter2-web".equals(form.get("WebIdentityToken")) ? "web" : null;
                default -> null;
            };
            String role = form.get("RoleArn").replaceAll(".*/", "");
            require(caller != null && !role.equals("forbidden"), "Not authorized, with " + SESSION_TOKEN);
            require(!role.equals("partner") || "outside id".equals(form.get("ExternalId")), "Not authorized");
            Instant expiry = Instant.now().plusSeconds(role.equals("brief") ? 4 : 3600);
            String id = caller + "-" + role + "." + expiry.toEpochMilli();
            answer = ("<Response><Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>hunter2/%1$s</SecretAccessKey>"
                + "<SessionToken>%s</SessionToken><Expiration>%s</Expiration></Credentials></Response>")
                .formatted(id, SESSION_TOKEN, expiry);
        } catch (RuntimeException refusal) {
            status = 403;
            answer = "<ErrorResponse><Error><Code>AccessDenied</Code><Message>" + refusal.getMessage() + "</Message></Error></ErrorResponse>";
        }
        exchange.sendResponseHeaders(status, 0);
        exchange.getResponseBody().write(answer.getBytes(UTF_8));
        exchange.close();
    }

    static String signerOf(HttpExchange exchange, byte[] body) {
        var headers = exchange.getRequestHeaders();
        String authorization = headers.getFirst("Authorization");
        String id = authorization.split("[=/]")[1];
        require(headers.get("Host").size() == 1, "Several hosts");
        require(!id.contains(".") || SESSION_TOKEN.equals(headers.getFirst("X-Amz-Security-Token")), "No session token");
        SdkHttpFullRequest request = SdkHttpFullRequest.builder().method(SdkHttpMethod.POST)
            .uri(URI.create("http://" + headers.getFirst("Host") + exchange.getRequestURI()))
            .contentStreamProvider(() -> new ByteArrayInputStream(body)).build();
        Aws4SignerParams params = Aws4SignerParams.builder().awsCredentials(keys(id)).signingRegion(REGION)
            .signingName("sts").signingClockOverride(clockAt(headers.getFirst("X-Amz-Date"))).build();
        SdkHttpFullRequest signed = software.amazon.awssdk.auth.signer.Aws4Signer.create().sign(request, params);
        require(signed.firstMatchingHeader("Authorization").orElseThrow().equals(authorization), "Signature does not match");
        return id.split("\\.")[0];
    }

    static final class IamProvider extends Provider {
        private static final long serialVersionUID = 1;

        IamProvider() {
            super("CloudLogins", "1", "The server's side of AWS_MSK_IAM");
            put("SaslServerFactory.AWS_MSK_IAM", IamFactory.class.getName());
        }
    }

    public static class IamFactory implements SaslServerFactory {
        public SaslServer createSaslServer(String mechanism, String protocol, String host, Map<String, ?> properties, CallbackHandler handler) {
            return new IamServer();
        }

        public String[] getMechanismNames(Map<String, ?> properties) { return new String[] {"AWS_MSK_IAM"}; }
    }

    static class IamServer implements SaslServer {
        private Session session;

        public byte[] evaluateResponse(byte[] message) {
            try {
                Map<String, String> fields = JSON.readValue(message, new TypeReference<TreeMap<String, String>>() {});
                require("2020_10_22".equals(fields.remove("version")), "Unknown version");
                // Java's client looks up the name of the address that it is given.
                String host = fields.remove("host");
                require(List.of("127.0.0.1", "localhost").contains(host), "Hostname verification failed");
                session = judge("AWS_MSK_IAM", host, fields);
                return JSON.writeValueAsBytes(Map.of("version", "2020_10_22", "request-id", "request-id"));
            } catch (IOException cause) {
                throw new SaslAuthenticationException("Invalid authentication payload");
            }
        }

        public String getMechanismName() { return "AWS_MSK_IAM"; }
        public boolean isComplete() { return session != null; }
        public String getAuthorizationID() { return session.principalName(); }
        public Object getNegotiatedProperty(String name) { return name.equals("CREDENTIAL.LIFETIME.MS") ? session.lifetimeMs() : null; }
        public byte[] unwrap(byte[] bytes, int offset, int length) { throw new IllegalStateException(); }
        public byte[] wrap(byte[] bytes, int offset, int length) { throw new IllegalStateException(); }
        public void dispose() {}
    }

    public static class Bearer implements AuthenticateCallbackHandler {
        public void handle(Callback[] callbacks) throws IOException {
            for (Callback callback : callbacks) {
                if (callback instanceof OAuthBearerValidatorCallback validation) {
                    String[] parts = validation.tokenValue().split("\\.");
                    validation.token(parts.length == 3 ? google(parts) : amazon(URI.create(decode(parts[0]))));
                }
            }
        }

        static String decode(String part) {
            require(!part.contains("="), "Padded");
            return new String(Base64.getUrlDecoder().decode(part), UTF_8);
        }

        static Session amazon(URI url) {
            require(url.toString().startsWith("https://kafka." + REGION + ".amazonaws.com"), "Access denied in this region");
            Map<String, String> fields = new TreeMap<>();
            parseQuery(url.getRawQuery()).forEach((name, value) -> fields.put(name.toLowerCase(Locale.ROOT), value));
            return judge("OAUTHBEARER", url.getHost(), fields);
        }

        static Session google(String[] parts) throws IOException {
            JsonNode claims = JSON.readTree(decode(parts[1]));
            require(JSON.readTree(decode(parts[0])).path("alg").asText().equals("GOOG_OAUTH2_TOKEN"), "Unknown algorithm");
            require(claims.path("scope").asText().equals("kafka") && claims.has("iat"), "Wrong claims");
            String email = claims.path("sub").asText();
            require(decode(parts[2]).equals("hunter2-" + email), "Not the token of " + email);
            System.out.println("LOGIN " + email + " OAUTHBEARER");
            return new Session("", email, claims.path("exp").asLong() * 1000);
        }

        public void configure(Map<String, ?> configs, String mechanism, List<AppConfigurationEntry> entries) {}
        public void close() {}
    }
}
