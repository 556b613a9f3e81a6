package spec

import (
	"maps"
	"strings"
	"testing"
)

func setAWS(t *testing.T, values map[string]string) {
	for _, name := range []string{"REGION", "DEFAULT_REGION", "ENDPOINT_URL", "ENDPOINT_URL_S3", "ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN"} {
		t.Setenv("AWS_"+name, values[name])
	}
}

func TestABucketTakesTheRestFromFlagsAndThenTheEnvironment(t *testing.T) {
	usual := map[string]string{"REGION": "eu-west-1", "ENDPOINT_URL": "http://127.0.0.1:9000", "ACCESS_KEY_ID": "id", "SECRET_ACCESS_KEY": "secret", "SESSION_TOKEN": "token"}
	for _, c := range []struct {
		environment map[string]string
		set         []string
		want        map[string]string
	}{
		{nil, nil, map[string]string{"s3.region": "us-east-1", "s3.endpoint": "https://s3.us-east-1.amazonaws.com"}},
		{nil, []string{"s3.region_name=cn-north-1"}, map[string]string{"s3.region_name": "cn-north-1", "s3.endpoint": "https://s3.cn-north-1.amazonaws.com.cn"}},
		{usual, nil, map[string]string{
			"s3.region": "eu-west-1", "s3.endpoint": "http://127.0.0.1:9000", "s3.access.key": "id", "s3.secret.key": "secret", "s3.session.token": "token",
		}},
		{usual, []string{"sink.s3.credentials.access=own", "s3.endpoint_url=localhost:1"}, map[string]string{
			"s3.region": "eu-west-1", "s3.endpoint_url": "localhost:1", "s3.credentials.access": "own",
		}},
	} {
		setAWS(t, c.environment)
		maps.Copy(c.want, map[string]string{"connector": "s3", "s3.bucket_name": "lake", "s3.path": "a b/%41"})
		if got := fromFlags(t, "a.csv", "s3://lake/a b/%41/", c.set...).Sink; !maps.Equal(got, c.want) {
			t.Errorf("with %v and %q: got %q, want %q", c.environment, c.set, got, c.want)
		}
	}
}

func TestABucketsNameIgnoresItsKeys(t *testing.T) {
	setAWS(t, nil)
	name := fromFlags(t, "a.csv", "s3://lake/a").Name
	if fromFlags(t, "a.csv", "s3://lake/a/", "s3.access.key=other").Name != name || fromFlags(t, "a.csv", "s3://lake/b").Name == name {
		t.Error("the name does not follow the bucket and the folder alone")
	}
}

func TestWhatIsNoFolderInABucketIsRefused(t *testing.T) {
	for _, to := range []string{"s3://", "s3:///a", "s3://id:secret@lake/a", "s3://id:se/cret@lake", "s3://lake/a?s3.secret.key=secret", "s3://lake/a.parquet"} {
		if _, err := catalog.FromFlags("a.csv", to, nil); err == nil || strings.Contains(err.Error(), "cret") {
			t.Errorf("%s: got %v", to, err)
		}
	}
}
