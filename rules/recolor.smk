COLORS_IF_ENABLED = paths.colors if study.recolor.enabled else []


rule recolor_fit:
    input:
        scenes=paths.scenes,
        frames=paths.frames,
    output:
        out=paths.colors,
    params:
        **call("color.transport:fit_colors", settings=study.recolor, seed=study.seed),
    log:
        f"{LOGS}/recolor_fit/{{domain}}.log",
    threads: cpus("recolor_fit")
    resources:
        **request("recolor_fit"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule recolor:
    input:
        expand(COLORS_IF_ENABLED, domain=DOMAINS),
