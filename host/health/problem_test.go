package health

import (
	"testing"

	"github.com/sinkhost/sinkhost/host/pipeline"
)

func TestAPipelineIsRetryingDuringItsAttemptsToo(t *testing.T) {
	var r Report
	r.examinePipeline(pipeline.Status{Name: "new", State: pipeline.Starting})
	r.examinePipeline(pipeline.Status{Name: "again", State: pipeline.Starting, Error: "no route"})
	if len(r.Problems) != 1 || r.Problems[0].State != "retrying" || r.Problems[0].Reason != "no route" {
		t.Errorf("the problems are %+v", r.Problems)
	}
}
