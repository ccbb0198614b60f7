"""Headless browsers that contact nothing but the page that they are given."""

import os
import shutil

from selenium import webdriver

FLAGS = "--headless --disable-gpu --no-first-run --disable-quic --disable-sync --no-proxy-server --hide-scrollbars"
FLAGS += " --disable-background-networking --disable-component-update"
NO_NAMES = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
PREFERENCES = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.update.enabled": False,
    "app.normandy.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
}


def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in [*FLAGS.split(), NO_NAMES, *["--no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr")
    options.add_argument("--headless")
    options.enable_bidi = True
    for name, value in PREFERENCES.items():
        options.set_preference(name, value)
    return webdriver.Firefox(
        options, webdriver.FirefoxService(shutil.which("geckodriver"), service_args=["--allow-system-access"])
    )


def set_scheme(browser, scheme):
    """`light` or `dark`."""
    if browser.name == "firefox":
        with browser.context(browser.CONTEXT_CHROME):
            script = "Services.prefs.setIntPref('layout.css.prefers-color-scheme.content-override', arguments[0])"
            browser.execute_script(script, int(scheme == "light"))
    else:
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})


def resize(browser, width, height=900):
    """Sets the page's own size, which may be less than a window can be."""
    if browser.name == "firefox":
        size = {"width": width, "height": height}
        browser.browsing_context.set_viewport(context=browser.current_window_handle, viewport=size)
    else:
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
