COLORS = f"{MODELS}/colors.npz"
COLORS_IF_ENABLED = COLORS if study.recolor.enabled else []


rule recolor_fit:
    input:
        scenes=SCENES,
        frames=FRAMES,
    output:
        out=COLORS,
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
