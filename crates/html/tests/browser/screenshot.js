// Saves the top of the example's page, down to the end of its source, to the file that is named.

import { makePage, open, startBrowser } from "./support.js";

const width = 1240;
const browser = await startBrowser();
const path = makePage("example.html", "--gpu", "h100,t4,gtx580", "example", "transpose");
const page = await open(browser, path, "#launch-0", { viewport: { width, height: 1800 } });
const source = await page.getByRole("region", { name: "Source" }).boundingBox();
await page.screenshot({ path: process.argv[2], clip: { x: 0, y: 0, width, height: source.y + source.height + 28 } });
await browser.close();
