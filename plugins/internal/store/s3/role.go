package s3

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/aws/smithy-go/aws-http-auth/credentials"
)

// roleLife is what every role allows. Its keys are renewed after half of that, by our own clock.
const roleLife = time.Hour

// credentials returns the keys to sign a request with.
func (c *Client) credentials(ctx context.Context, r *request) (credentials.Credentials, error) {
	if c.config.Role == "" || r.sts {
		return credentials.Credentials{AccessKeyID: c.config.AccessKey, SecretAccessKey: c.config.SecretKey, SessionToken: c.config.SessionToken}, nil
	}
	c.roleMu.Lock()
	defer c.roleMu.Unlock()
	// The wall clock, unlike the monotonic one, goes on while a machine sleeps.
	if now := time.Now().Round(0); now.After(c.renewAt) {
		keys, err := c.assumeRole(ctx)
		if err != nil {
			return keys, err
		}
		c.role, c.renewAt = keys, now.Add(roleLife/2)
	}
	return c.role, nil
}

func (c *Client) assumeRole(ctx context.Context) (credentials.Credentials, error) {
	var answer struct {
		Keys struct {
			AccessKeyID                   string `xml:"AccessKeyId"`
			SecretAccessKey, SessionToken string
		} `xml:"AssumeRoleResult>Credentials"`
	}
	form := url.Values{
		"Action": {"AssumeRole"}, "Version": {"2011-06-15"}, "RoleArn": {c.config.Role}, "RoleSessionName": {"sinkhost"}, "DurationSeconds": {"3600"},
	}
	u := *c.sts
	u.Path += "/"
	err := c.do(ctx, &request{
		doing: "assuming the role " + c.config.Role, method: http.MethodPost, url: &u, sts: true, body: []byte(form.Encode()),
		header: http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}, read: decode("AssumeRoleResponse", &answer),
	})
	if err == nil && answer.Keys.AccessKeyID == "" {
		err = unexpected("it has no keys for the role")
	}
	return credentials.Credentials{AccessKeyID: answer.Keys.AccessKeyID, SecretAccessKey: answer.Keys.SecretAccessKey, SessionToken: answer.Keys.SessionToken}, err
}
