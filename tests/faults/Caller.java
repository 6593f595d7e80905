import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Path;

/** Posts each URL, key and file of its arguments with Java's default client. Prints each status and body. */
public class Caller {
    public static void main(String[] arguments) throws Exception {
        HttpClient client = HttpClient.newHttpClient();
        for (int at = 0; at < arguments.length; at += 3) {
            HttpRequest request = HttpRequest.newBuilder(URI.create(arguments[at]))
                .header("Authorization", "Bearer " + arguments[at + 1])
                .POST(HttpRequest.BodyPublishers.ofFile(Path.of(arguments[at + 2])))
                .build();
            HttpResponse<String> response = client.send(request, HttpResponse.BodyHandlers.ofString());
            System.out.println(response.body() + "\t" + response.statusCode());
        }
    }
}
