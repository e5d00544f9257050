import { expect, test } from "vitest";
import { bucketAddressIn, endpointOf } from "../../../src/channel/bucket/address.ts";

test.each([
  ["http://store.example:9000/apps/", undefined, "http://store.example:9000/apps", "us-east-1"],
  ["https://store.example/apps", "auto", "https://store.example/apps", "auto"],
  ["s3://apps/", "eu-west-1", "https://apps.s3.eu-west-1.amazonaws.com", "eu-west-1"],
  ["s3://my.apps", "cn-north-1", "https://s3.cn-north-1.amazonaws.com.cn/my.apps", "cn-north-1"],
  [
    "https://s3.console.aws.amazon.com/s3/buckets/apps?tab=objects",
    undefined,
    "https://apps.s3.us-east-1.amazonaws.com",
    "us-east-1",
  ],
  [
    "https://apps.s3.us-gov-west-1.amazonaws.com/",
    undefined,
    "https://apps.s3.us-gov-west-1.amazonaws.com",
    "us-gov-west-1",
  ],
])("%s in the region %s", (pathname, stated, url, region) => {
  expect(endpointOf(bucketAddressIn(pathname), stated)).toEqual({ url, region });
});

test.each([
  "apps",
  "s3://apps/folder",
  "https://u:p@store.example/apps",
  "https://store.example/apps?x",
  "file:///apps",
])("%s is no bucket's address", (pathname) => expect(bucketAddressIn(pathname)).toBeUndefined());
