package spec

import (
	"cmp"
	"os"
	"strings"
)

// bucket reads s3://BUCKET/FOLDER, where the folder is not percent-decoded, as in other S3 tools. What no
// --set says is taken from the variables that those tools read.
func bucket(text string, set map[string]string) (map[string]string, error) {
	name, folder, _ := strings.Cut(text[len("s3://"):], "/")
	if name == "" || strings.ContainsAny(name, ":@?") || strings.Contains(folder, "?") {
		return nil, invalid("the URL must look like s3://BUCKET/FOLDER; give the endpoint and the keys with --set")
	}
	if err := notAFile(folder); err != nil {
		return nil, err
	}
	given := func(spellings ...string) (value string) {
		for _, spelling := range spellings {
			value = cmp.Or(value, set[spelling], set["sink."+spelling])
		}
		return value
	}
	region := cmp.Or(given("s3.region", "s3.region_name"), os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), "us-east-1")
	// The connector's default is spelled out, since a pipeline is granted only the addresses that its properties name.
	aws := "https://s3." + region + ".amazonaws.com"
	if strings.HasPrefix(region, "cn-") {
		aws += ".cn"
	}
	pairs := []string{
		"connector", "s3", "s3.bucket_name", name, "s3.path", strings.Trim(folder, "/"), "s3.region", region,
		"s3.endpoint", cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), aws),
	}
	if given("s3.access.key", "s3.credentials.access") == "" { // a secret and a token belong to their key
		pairs = append(pairs, "s3.access.key", os.Getenv("AWS_ACCESS_KEY_ID"), "s3.secret.key", os.Getenv("AWS_SECRET_ACCESS_KEY"),
			"s3.session.token", os.Getenv("AWS_SESSION_TOKEN"))
	}
	return withQuery("", pairs...)
}
