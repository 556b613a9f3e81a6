package manual_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"

	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/influxserver"
	"github.com/sinkhost/sinkhost/test/kafkaserver"
	"github.com/sinkhost/sinkhost/test/mysqlserver"
	"github.com/sinkhost/sinkhost/test/natsserver"
	"github.com/sinkhost/sinkhost/test/readers"
	"github.com/sinkhost/sinkhost/test/redisserver"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/s3server"
)

func toFolder(p *page) {
	p.bringSample("orders.csv")
	p.through("encode=parquet")
	files, _ := filepath.Glob(filepath.Join(p.dir, "out", "*.parquet"))
	want(p, "rows", len(readers.Arrow(p.t, nil, files...)), 3)
}

func toS3(p *page) {
	server := launch(p, s3server.Launch)
	p.substitute("127.0.0.1:9000", server.Address, "ID=...", "ID="+s3server.AccessKey, "KEY=...", "KEY="+s3server.SecretKey+" AWS_REGION="+s3server.Region)
	p.bringSample("orders.csv")
	p.through("sinkhost run")
	var files []string
	for _, object := range server.List(p.t, "s3://lake/exports/orders/") {
		if strings.HasSuffix(object, ".parquet") {
			files = append(files, object)
		}
	}
	want(p, "rows", len(readers.Arrow(p.t, server.Properties(), files...)), 3)
}

func toHTTP(p *page) {
	bodies := make(chan string, 100)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- r.URL.Path + " " + string(body)
	}))
	defer server.Close()
	p.substitute("http://127.0.0.1:8080", server.URL)
	p.bringSample("examples/orders.csv")
	p.through("sinkhost run")
	var all string
	for len(bodies) > 0 {
		all += <-bodies
	}
	rig.WantWords(p.t, all, "/orders ", "Harbour Books")
	want(p, "rows", strings.Count(all, `"customer"`), 3)
}

func toHudi(p *page) {
	p.python()
	p.through("python", "12.50")
	p.through("--to hudi", "3 rows")
	p.run("ls lake/latest/.hoodie", "hoodie.properties")
}

func toIceberg(p *page) {
	p.python()
	want(p, "Ada's rows", strings.Count(p.through("python", "Bo", "14"), "Ada"), 1)
	p.through("--to iceberg", "3 rows")
	p.run("ls warehouse/shop/copy/metadata", ".metadata.json")
}

func toKafka(p *page) {
	topic := p.topic(1)
	p.bringSample("examples/orders.csv")
	p.through("sinkhost run")
	records, err := kafkaserver.Committed(p.t.Context(), topic.Client, topic.Name)
	rig.Must(p.t, err)
	want(p, "records", len(records), 3)
}

func toMySQL(p *page) {
	server := launch(p, func() (*mysqlserver.Server, error) { return mysqlserver.Launch() })
	p.substitute("3306", server.Port, "=secret", "='"+mysqlserver.Password+"'")
	_, err := server.DB.ExecContext(p.t.Context(), p.block("sql", "CREATE TABLE shop.orders"))
	rig.Must(p.t, err)
	p.through("sinkhost run")
	var totals string
	rig.Must(p.t, server.DB.QueryRowContext(p.t.Context(), "SELECT group_concat(total ORDER BY id) FROM orders").Scan(&totals))
	want(p, "totals", totals, "14.00,3.00")
}

func toRedis(p *page) {
	server := launch(p, func() (*redisserver.Server, error) { return redisserver.Launch("--requirepass", "") })
	home := filepath.Join(built.Root(), ".cache", "redis")
	p.substitute("127.0.0.1:6379", server.Address, "redis-cli", fmt.Sprintf(
		`PATH="$PATH:%s/usr/bin:%[1]s/bin" LD_LIBRARY_PATH=$(echo %[1]s/usr/lib/*-linux-*) redis-cli -u redis://%[2]s`, home, server.Address))
	want(p, "the total", p.through("HGET"), "14\n")
}

func toInfluxDB(p *page) {
	p.toolchain("c")
	server := launch(p, func() (*influxserver.Server, error) { return influxserver.Launch(false) })
	p.substitute("http://localhost:8086", fmt.Sprintf("%s --set username=%s --set 'password=%s'", server.URL, influxserver.User, influxserver.Password))
	p.atTheTop()
	p.through("sinkhost run")
	points, err := server.Points(influxserver.Database, "load")
	rig.Must(p.t, err)
	want(p, "points", fmt.Sprint(points), "[map[host:a load:0.5 time:1617278400000000000]]")
}

func toNATS(p *page) {
	p.toolchain("rust")
	server := launch(p, func() (*natsserver.Server, error) { return natsserver.Launch(natsserver.JetStream) })
	p.substitute("url=127.0.0.1", "url="+server.Address)
	p.atTheTop()
	p.through("sinkhost run")
	messages, err := server.Messages("ORDERS")
	rig.Must(p.t, err)
	want(p, "messages", len(messages), 3)
}
