import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.servlet.ServletContextHandler;
import org.eclipse.jetty.servlet.ServletHolder;

/** Serves Iceberg's own REST catalog, and the calls of tests at /call. Arguments: PORT, then the catalog's NAME=VALUE. */
final class Main {
  private Main() {}

  public static void main(String[] args) throws Exception {
    Map<String, String> properties = new HashMap<>();
    for (int i = 1; i < args.length; i++) {
      String[] pair = args[i].split("=", 2);
      properties.put(pair[0], pair[1]);
    }
    Configuration hadoop = new Configuration();
    // Without Hadoop's native library, its usual file system runs chmod for each file and its checksum.
    hadoop.set("fs.file.impl", PlainFiles.class.getName());
    JdbcCatalog catalog = new JdbcCatalog() {
      @Override
      protected String defaultWarehouseLocation(TableIdentifier table) {
        String folder = namespaceExists(table.namespace()) ? loadNamespaceMetadata(table.namespace()).get("folder") : null;
        return folder == null ? super.defaultWarehouseLocation(table) : folder + "/" + table.name();
      }
    };
    catalog.setConf(hadoop);
    catalog.initialize("test", properties);

    ServletContextHandler routes = new ServletContextHandler(ServletContextHandler.NO_SESSIONS);
    routes.addServlet(new ServletHolder(new RESTCatalogServlet(new RESTCatalogAdapter(catalog))), "/*");
    routes.addServlet(new ServletHolder(new Calls(new Tables(catalog, hadoop, properties))), "/call");
    Server server = new Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])));
    server.setHandler(routes);
    server.start();
    server.join();
  }

  public static final class PlainFiles extends org.apache.hadoop.fs.LocalFileSystem {
    public PlainFiles() {
      super(new org.apache.hadoop.fs.RawLocalFileSystem() {
        @Override
        public void setPermission(org.apache.hadoop.fs.Path path, org.apache.hadoop.fs.permission.FsPermission permission) {}
      });
    }
  }

  @SuppressWarnings("serial")
  private static final class Calls extends HttpServlet {
    private final ObjectMapper json = new ObjectMapper();
    private final Tables tables;

    Calls(Tables tables) {
      this.tables = tables;
    }

    @Override
    protected void doPost(HttpServletRequest request, HttpServletResponse response) throws IOException {
      JsonNode call = json.readTree(request.getInputStream());
      response.setCharacterEncoding("UTF-8");
      try {
        Object result = tables.call(call.get("table").asText(), call.get("verb").asText(), call.get("args"));
        response.getOutputStream().write(json.writeValueAsBytes(result));
      } catch (IOException | RuntimeException | AssertionError e) {
        response.setStatus(HttpServletResponse.SC_INTERNAL_SERVER_ERROR);
        e.printStackTrace(response.getWriter());
      }
    }
  }
}
