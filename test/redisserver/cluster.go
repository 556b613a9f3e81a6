package redisserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Slots is how many a cluster has.
const Slots = 16384

// Cluster is servers that have joined each other.
type Cluster struct {
	// Nodes has the primaries, which start with equal ranges of slots in this order, and then one without slots.
	Nodes []*Server
}

// LaunchCluster starts a new cluster.
func LaunchCluster(primaries int) (*Cluster, error) {
	c := &Cluster{}
	err := c.join(primaries)
	if err == nil {
		err = c.AwaitAgreement()
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Cluster) join(primaries int) error {
	ctx := context.Background()
	for i := range primaries + 1 {
		node, err := Launch("--cluster-enabled", "yes", "--cluster-allow-replica-migration", "no")
		if err != nil {
			return err
		}
		if err = node.Client.Do(ctx, "cluster", "set-config-epoch", i+1).Err(); i < primaries {
			err = errors.Join(err, node.Client.ClusterAddSlotsRange(ctx, i*Slots/primaries, (i+1)*Slots/primaries-1).Err())
		}
		for _, other := range c.Nodes {
			err = errors.Join(err, node.Client.Do(ctx, "cluster", "meet", "127.0.0.1", port(other.Address), port(other.busAddress)).Err())
		}
		if c.Nodes = append(c.Nodes, node); err != nil {
			return err
		}
	}
	return nil
}

// AwaitAgreement waits until every node is up and has the same idea of who owns which slots since when.
// A slot that is moved again before that can end up with no owner.
func (c *Cluster) AwaitAgreement() error {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		var views []string
		for _, node := range c.Nodes {
			views = append(views, node.view())
		}
		if views = slices.Compact(views); len(views) == 1 && strings.Count(views[0], "\n") == len(c.Nodes) {
			return nil
		} else if time.Now().After(deadline) {
			return fmt.Errorf("the cluster's nodes do not agree: %q", views)
		}
	}
}

// view has a line with the id, the epoch and the slots of each node that this one knows; or nothing while it
// takes the cluster for down.
func (s *Server) view() string {
	ctx := context.Background()
	if !strings.Contains(s.Client.ClusterInfo(ctx).Val(), "cluster_state:ok") {
		return ""
	}
	var lines []string
	for line := range strings.Lines(s.Client.ClusterNodes(ctx).Val()) {
		fields := strings.Fields(line)
		lines = append(lines, fmt.Sprintln(fields[0], fields[6], fields[8:]))
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

// URL is the JSON array of all nodes' URLs.
func (c *Cluster) URL() string {
	var urls []string
	for _, node := range c.Nodes {
		urls = append(urls, node.URL())
	}
	text, _ := json.Marshal(urls) // strings always do
	return string(text)
}

// Addresses returns those of all nodes.
func (c *Cluster) Addresses() (addresses []string) {
	for _, node := range c.Nodes {
		addresses = append(addresses, node.Address)
	}
	return addresses
}

// Close stops the servers and removes their files.
func (c *Cluster) Close() (err error) {
	for _, node := range c.Nodes {
		err = errors.Join(err, node.Close())
	}
	return err
}
