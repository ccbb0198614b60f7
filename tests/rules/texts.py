"""Model-written texts that every default rule should keep."""

ENGLISH = """The harbour was dredged last winter, and the ferry now runs at every state of the tide.
Fishermen say that the new channel has changed where the mullet feed.
A survey in the spring will show whether the sand has begun to creep back.
Nobody expects the work to last for more than ten years.
"We have been moving this mud since my grandfather's day," the pilot said.
Meanwhile the council is looking for money to repair the lighthouse steps, which a storm cracked in March.
Visitors may still walk along the wall, though they are asked to keep dogs on a lead near the nesting terns."""

CHINESE = """去年冬天港口完成了疏浚，如今渡船在任何潮位都能通行。
渔民们说，新的航道改变了鱼群觅食的地方，他们不得不重新摸索下网的时间。
春天的一次测量将会显示，泥沙是否已经开始回淤。
没有人指望这项工程能够维持十年以上。
一位老船长说：“从我祖父那一辈起，我们就在搬这些淤泥了。”
与此同时，镇政府正在筹集资金，修理被三月的风暴打坏的灯塔台阶。
游客仍然可以沿着海堤散步，只是经过海鸟筑巢的地方时需要牵好自己的狗。"""

GERMAN = """Im letzten Winter wurde der Hafen ausgebaggert, und die Fähre verkehrt nun bei jedem Wasserstand.
Die Fischer sagen, dass sich mit der neuen Rinne auch die Fanggründe verschoben haben.
Eine Vermessung im Frühjahr soll zeigen, ob der Sand schon zurückkehrt.
Niemand erwartet, dass die Arbeit länger als zehn Jahre hält.
Unterdessen sucht die Gemeinde Geld für die Treppe des Leuchtturms, die ein Sturm im März beschädigt hat."""

JAPANESE = """昨年の冬に港の工事が終わり、今ではどんな潮の高さでも船が通れるようになった。
漁師たちは、新しい水路のせいで魚の集まる場所が変わったと話している。
春の調査で、砂がまた戻り始めているかどうかが分かるだろう。
この工事が十年以上もつと考えている人はいない。
一方、町は三月の嵐で壊れた灯台の階段を直すための資金を探している。"""

KOREAN = """지난겨울에 항구의 준설 공사가 끝나서 이제 여객선은 물때에 상관없이 다닐 수 있다.
어부들은 새 물길 때문에 물고기가 모이는 곳이 달라졌다고 말한다.
봄에 있을 조사에서 모래가 다시 쌓이기 시작했는지 알 수 있을 것이다.
이 공사가 십 년 넘게 버틸 것이라고 기대하는 사람은 없다.
한편 군청은 삼월의 폭풍으로 부서진 등대 계단을 고칠 돈을 찾고 있다."""

THAI = """เมื่อปีที่แล้วมีการขุดลอกท่าเรือ และตอนนี้เรือข้ามฟากสามารถแล่นได้ตลอดทั้งวัน
ชาวประมงบอกว่าร่องน้ำใหม่ทำให้ปลาย้ายไปหากินที่อื่น พวกเขาจึงต้องออกเรือไกลกว่าเดิม
การสำรวจในเดือนหน้าจะแสดงให้เห็นว่าทรายเริ่มกลับมาหรือยัง
ไม่มีใครคาดหวังว่างานนี้จะอยู่ได้นานเกินสิบปี ขณะที่เทศบาลกำลังหาเงินมาซ่อมบันไดของประภาคาร"""

HINDI = """पिछली सर्दियों में बंदरगाह की खुदाई हुई थी और अब नाव हर समय चल सकती है।
मछुआरे कहते हैं कि नई धारा से मछलियों के ठिकाने बदल गए हैं।
वसंत में होने वाला सर्वेक्षण बताएगा कि रेत लौटने लगी है या नहीं।"""

BENGALI = """গত শীতে বন্দরটি খনন করা হয়েছিল এবং এখন ফেরি সব সময় চলাচল করতে পারে।
জেলেরা বলেন যে নতুন খালের কারণে মাছের জায়গা বদলে গেছে।
বসন্তের জরিপে জানা যাবে বালি আবার ফিরে আসছে কি না।"""

TAMIL = """கடந்த குளிர்காலத்தில் துறைமுகம் ஆழப்படுத்தப்பட்டது, இப்போது படகு எல்லா நேரத்திலும் செல்கிறது.
புதிய கால்வாயால் மீன்கள் இரை தேடும் இடம் மாறிவிட்டதாக மீனவர்கள் கூறுகிறார்கள்.
மணல் மீண்டும் சேரத் தொடங்கியதா என்பதை அடுத்த ஆய்வு காட்டும்."""

BY_LANGUAGE = {
    **{"en": ENGLISH, "zh": CHINESE, "de": GERMAN, "ja": JAPANESE, "ko": KOREAN},
    **{"th": THAI, "hi": HINDI, "bn": BENGALI, "ta": TAMIL},
}

CODE = "".join(f"int f{n}(int *a) {{\n  if (a[{n}] > 0) {{ return {n}; }}\n  return -1;\n}}\n" for n in range(30))
TABLE = "| Year | Tide | Depth |\n|---|---|---|\n" + "".join(f"| {1900 + n} | 4.{n} | 1{n}.5 |\n" for n in range(30))
