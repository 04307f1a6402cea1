/* map.js: builds a map's page from the description in it, which src/plot/webmap_page.c writes.
 * Users' text reaches the page only as textContent. */
;(function () {
    "use strict";
    const PLAY_MILLISECONDS = 400;
    const EXTRA_ZOOM = 4;
    const data = JSON.parse(document.getElementById("data").textContent);
    let step = 0;

    function add(parent, tag, properties) {
        return parent.appendChild(Object.assign(document.createElement(tag), properties));
    }

    /* Asks only for tiles that were written. */
    const Tiles = L.GridLayer.extend({
        createTile(place, done) {
            const layer = this.options.layer;
            const name = [layer.hasSteps ? step : 0, place.z, place.x, place.y].join("-");
            if (!this.options.written.has(name)) {
                setTimeout(done);
                return document.createElement("div");
            }
            const image = new Image();
            image.alt = "";
            image.onload = () => done(null, image);
            image.onerror = () => done(new Error("a tile is missing"), image);
            const folder = data.folder.map(encodeURIComponent).join("/");
            image.src = `${folder}/${this.options.zIndex}-${name}.png`;
            return image;
        }
    });

    /* One unit is a pixel of level 0. */
    const bounds = L.latLngBounds([-data.height, 0], [0, data.width]);
    const map = L.map(add(document.body, "div", {id: "map"}), {
        crs: L.CRS.Simple,
        maxZoom: Math.max(...data.layers.map(layer => layer.depth)) + EXTRA_ZOOM,
        maxBounds: bounds.pad(1),
        attributionControl: false,
        fadeAnimation: false
    }).fitBounds(bounds);

    function tilesOf(layer, index) {
        return new Tiles({
            layer, bounds, zIndex: index, written: layer.written, maxNativeZoom: layer.depth,
            opacity: layer.opacity, className: layer.isSmooth ? "smooth" : ""
        });
    }

    /* The old step stays until the new one has loaded, so that nothing flickers. */
    function showStep(layer, index) {
        const tiles = layer.tiles = tilesOf(layer, index);
        tiles.once("load", () => {
            if (tiles !== layer.tiles) return;
            map.eachLayer(old => old !== tiles && old.options.layer === layer && old.remove());
        });
        if (layer.toggle.checked) tiles.addTo(map);
    }

    function showKey(layer) {
        const key = layer.keys[Math.min(Math.round(map.getZoom()), layer.keys.length - 1)];
        layer.key.replaceChildren();
        if (key.title) add(layer.key, "div", {className: "caption", textContent: key.title});
        if (key.colours) {
            add(layer.key, "div", {className: "bar"}).style.background =
                `linear-gradient(to right, ${key.colours.join()})`;
            const ticks = add(layer.key, "div", {className: "ticks"});
            for (const [share, textContent] of key.ticks) {
                add(ticks, "span", {textContent}).style.left = `${100 * share}%`;
            }
        }
        for (const [colour, textContent] of key.swatches) {
            const row = add(layer.key, "div");
            add(row, "span", {className: "swatch"}).style.background = colour;
            add(row, "span", {textContent});
        }
    }

    function addLayers() {
        const legend = add(document.body, "div", {id: "legend", className: "panel"});
        if (data.title) add(legend, "h1", {textContent: data.title});
        data.layers.forEach((layer, index) => {
            const section = add(legend, "section");
            const label = add(section, "label");
            layer.written = new Set(layer.written.split(" "));
            layer.toggle = add(label, "input", {type: "checkbox", checked: true});
            add(label, "span", {textContent: layer.name});
            layer.key = add(section, "div");
            layer.toggle.onchange = () => {
                map.eachLayer(old => old.options.layer === layer && old.remove());
                showStep(layer, index);
            };
            showStep(layer, index);
            showKey(layer);
        });
        map.on("zoomend", () => data.layers.forEach(showKey));
    }

    function addSlider() {
        const panel = add(document.body, "div", {id: "steps", className: "panel"});
        const button = add(panel, "button", {textContent: "Play"});
        const slider = add(panel, "input",
                           {type: "range", max: data.steps.length - 1, value: 0, ariaLabel: "Step"});
        const label = add(panel, "output", {textContent: data.steps[0]});
        let timer = 0;
        slider.oninput = () => {
            step = slider.valueAsNumber;
            label.textContent = data.steps[step];
            data.layers.forEach((layer, index) => layer.hasSteps && showStep(layer, index));
        };
        button.onclick = () => {
            clearInterval(timer);
            timer = timer ? 0 : setInterval(() => {
                slider.value = (step + 1) % data.steps.length;
                slider.oninput();
            }, PLAY_MILLISECONDS);
            button.textContent = timer ? "Pause" : "Play";
        };
    }

    function addPlace() {
        const place = add(document.body, "div", {id: "place", className: "panel"});
        function format(value, perUnit) {
            const pixel = Math.abs(perUnit) / 2 ** map.getZoom();
            return value.toFixed(Math.min(Math.max(Math.ceil(-Math.log10(pixel)), 0), 20));
        }
        map.on("mousemove", ({latlng}) => {
            let x = data.left + latlng.lng * data.dx;
            const y = data.top - latlng.lat * data.dy;
            if (data.isLonLat) x -= 360 * Math.round(x / 360);
            const [xName, yName] = data.isLonLat ? ["lon", "lat"] : ["x", "y"];
            place.textContent = bounds.contains(latlng) ?
                `${xName} ${format(x, data.dx)}, ${yName} ${format(y, data.dy)}` : "";
        });
    }

    document.title = data.title || data.layers[0].name;
    addLayers();
    if (data.steps.length > 1) addSlider();
    addPlace();
})();
