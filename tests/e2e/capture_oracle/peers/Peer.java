import com.sun.net.httpserver.HttpsConfigurator;
import com.sun.net.httpserver.HttpsServer;
import java.io.EOFException;
import java.io.File;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.concurrent.Executors;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLSocket;
import javax.net.ssl.TrustManagerFactory;

/** Java's TLS as a client that takes the steps in clients.rs, or with `serve PORT` as a server. */
public class Peer {
    public static void main(String[] arguments) throws Exception {
        int port = Integer.parseInt(arguments[1]);
        if (arguments[0].equals("serve")) {
            serve(port);
            return;
        }
        System.setProperty("jdk.internal.httpclient.disableHostnameVerification", "true");
        var context = context("TLSv" + arguments[2], arguments[3].equals("yes") ? "client" : null);
        for (int left = Integer.parseInt(arguments[4]); left > 0; left--) {
            take(arguments[0], port, context, Arrays.copyOfRange(arguments, 5, arguments.length));
        }
        System.exit(0);
    }

    static SSLContext context(String version, String identity) throws Exception {
        var password = "test".toCharArray();
        var own = KeyManagerFactory.getInstance("SunX509");
        own.init(identity == null ? null : KeyStore.getInstance(new File(identity + ".p12"), password),
                password);
        var authorities = KeyStore.getInstance("PKCS12");
        authorities.load(null);
        authorities.setCertificateEntry("ca", CertificateFactory.getInstance("X.509")
                .generateCertificate(Files.newInputStream(Path.of("ca.pem"))));
        var trust = TrustManagerFactory.getInstance("SunX509");
        trust.init(authorities);
        var context = SSLContext.getInstance(version);
        context.init(own.getKeyManagers(), trust.getTrustManagers(), null);
        return context;
    }

    static void serve(int port) throws Exception {
        var configurator = new HttpsConfigurator(context("TLS", "server"));
        var server = HttpsServer.create(new InetSocketAddress(port), 0);
        server.setHttpsConfigurator(configurator);
        server.setExecutor(Executors.newCachedThreadPool());
        server.createContext("/", exchange -> {
            var numbers = exchange.getRequestURI().getPath().split("/");
            int size = Integer.parseInt(numbers[2]);
            exchange.getRequestBody().readAllBytes();
            pause(numbers[1]);
            exchange.sendResponseHeaders(200, size);
            exchange.getResponseBody().write(("x".repeat(size - 1) + "$").getBytes());
            exchange.close();
        });
        server.start();
    }

    static void take(String host, int port, SSLContext context, String[] steps) throws Exception {
        if (String.join(" ", steps).contains("fetch:")) {
            fetch(host, port, context, steps);
            return;
        }
        try (var socket = new Socket(host, port)) {
            var stream = (SSLSocket) context.getSocketFactory().createSocket(socket, host, port, true);
            stream.startHandshake();
            for (var step : steps) {
                var words = step.split(":");
                switch (words[0]) {
                    case "write" -> stream.getOutputStream().write(HexFormat.of().parseHex(words[1]));
                    case "read" -> read(stream, words[1]);
                    case "pause" -> pause(words[1]);
                    case "update" -> stream.startHandshake();
                    default -> stream.close();
                }
            }
        }
    }

    /** This client cannot be closed, so it sends no alert. */
    static void fetch(String host, int port, SSLContext context, String[] steps) throws Exception {
        var client = HttpClient.newBuilder().sslContext(context).build();
        for (var step : steps) {
            var words = step.split(":");
            if (words[0].equals("pause")) {
                pause(words[1]);
            } else if (words[0].equals("fetch")) {
                var request = HttpRequest.newBuilder(new URI("https", null, host, port, words[1], null, null));
                var body = new byte[Integer.parseInt(words[2])];
                if (body.length > 0) {
                    request.POST(HttpRequest.BodyPublishers.ofByteArray(body));
                }
                client.send(request.build(), HttpResponse.BodyHandlers.discarding());
            }
        }
    }

    static void read(SSLSocket stream, String end) throws Exception {
        var part = new byte[1 << 16];
        for (var last = ""; !last.endsWith(end);) {
            int count = stream.getInputStream().read(part);
            if (count < 0) {
                throw new EOFException();
            }
            last = HexFormat.of().formatHex(part, Math.max(0, count - end.length()), count);
        }
    }

    static void pause(String milliseconds) {
        try {
            Thread.sleep(Long.parseLong(milliseconds));
        } catch (InterruptedException error) {
            throw new IllegalStateException(error);
        }
    }
}
