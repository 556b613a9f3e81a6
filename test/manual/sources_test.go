package manual_test

import (
	"fmt"
	"strings"

	"github.com/sinkhost/sinkhost/test/rwfake"
)

func fromFile(p *page) {
	want(p, "the file", p.through("cat out"), `{"id":1,"zip":"01234","total":"19.90"}`+"\n")
}

func fromPostgres(p *page) {
	shop, replica := p.database("shop"), p.database("copy")
	p.export("PGPASSWORD", "secret")
	shop.asApp("CREATE TABLE orders (id int PRIMARY KEY); CREATE TABLE customers (id int PRIMARY KEY); INSERT INTO orders VALUES (1), (2); INSERT INTO customers VALUES (1)")
	command := p.upTo("sinkhost run")
	p.start(command).await("both tables are copied", func() bool { return replica.count("orders") == 2 && replica.count("customers") == 1 }).interrupt()
	p.run(command+" --terminate", "terminated")
}

func fromKafka(p *page) {
	shop, topic := p.database("shop"), p.topic(3)
	p.export("PGPASSWORD", "secret")
	p.bring("orders.yaml", p.block("yaml", "name: orders"))
	for partition, records := range []int{10, 1501, 1} {
		var values []string
		for id := range records {
			values = append(values, fmt.Sprintf(`{"id":%d}`, id))
		}
		topic.Values(int32(partition), values...)
	}
	rows := func(n int) func() bool { return func() bool { return shop.count("orders") == n } }

	host := p.serve(p.adapt("sinkhost serve --allow-net 127.0.0.1:9092 --allow-net 127.0.0.1:5432"))
	p.run("sinkhost pipeline apply orders.yaml --set sink.password=secret")
	host.await("the topic is copied", rows(1512))
	p.through("pipeline reset-offsets")
	host.await("the first partition and one record come again", rows(1523))
	p.run("sinkhost pipeline terminate orders")
	host.interrupt()

	shop.Exec("TRUNCATE orders")
	p.start("sinkhost run orders.yaml").await("the topic is copied", rows(1512)).interrupt()
	p.start(p.upTo("--reset-offsets")).await("the first partition comes again", rows(1522)).interrupt()
}

func fromRisingWave(p *page) {
	shop, server := p.database("shop"), rwfake.Start(p.t, rwfake.Column{Name: "id", Type: "bigint", Key: true})
	p.export("PGPASSWORD", "secret")
	p.substitute("table.name: daily_totals", "table.name: orders, port: "+server.Properties()["port"])
	p.bring("totals.yaml", p.block("yaml", "name: totals"))
	insert := func(id int) { server.Commit(rwfake.Change{New: rwfake.Row{"id": fmt.Sprint(id)}}) }
	has := func(id int) bool {
		return shop.count("daily_totals") > 0 && len(shop.Rows(fmt.Sprint("SELECT FROM daily_totals WHERE id = ", id))) == 1
	}

	insert(1)
	p.start("sinkhost run totals.yaml").await("the row is copied", func() bool { return has(1) }).interrupt()
	shop.Exec("TRUNCATE daily_totals")
	p.start(p.upTo("--reset")).await("it is copied again", func() bool { return has(1) }).interrupt()

	insert(2)
	next := 2
	p.start(p.upTo("rw_timestamp=now")).await("later changes follow", func() bool {
		next++
		insert(next)
		return shop.count("daily_totals") > 1
	}).interrupt()
	want(p, "the first row", strings.Join(shop.Rows("SELECT min(id) FROM daily_totals"), ""), "1")
}
